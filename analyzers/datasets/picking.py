"""Turn a row that labels a video, a DICOM object or a study into pictures that inherit its label."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from PIL import Image

from analyzers.datasets.manifest import Example, SegmentNames
from analyzers.errors import ManifestError, MediaError
from analyzers.findings import ENDOSCOPIES, Site
from analyzers.frames.candidates import CandidateFrame
from analyzers.frames.examination import may_be_endoscopy
from analyzers.frames.readability import first_good_frame
from analyzers.frames.segments import SegmentFinder
from analyzers.media.frames import Mask
from analyzers.media.header import frame_count
from analyzers.media.kinds import is_one_picture
from analyzers.media.sources import Source, sources_at
from analyzers.media.windows import windows
from analyzers.models.folder import Model
from analyzers.progress import Progress
from analyzers.segment_names import Vocabulary
from analyzers.utilities.parallel import in_parallel
from analyzers.utilities.thinning import evenly

MOST_FRAMES = 60
"""The most frames of one row, so that a long video does not outweigh many short ones."""
MaskFinder = Callable[[CandidateFrame], Mask | None]


@dataclass(frozen=True)
class Picking:
    """The frames that suit a task. By default they are the readable ones."""

    takes_unreadable: bool = False
    needs_white_light: bool = False
    needs_examination: bool = False
    """Whether a row that names no kind of examination gets that of its frames."""
    skips_through: bool = False
    """Whether recordings are so long that only as many frames are decoded as are kept."""
    mask_finder: MaskFinder | None = None
    """The source of a mask for rows that have none, where the task needs one."""


class Picker:
    def __init__(
        self,
        task: str,
        picking: Picking,
        models: dict[str, Model],
        folder: Path,
        segment_names: SegmentNames | None = None,
    ) -> None:
        self._task, self._picking, self._models, self._folder = task, picking, models, folder
        self._segment_names = dict(segment_names or {})
        self._find_mask = picking.mask_finder

    def pictures(self, rows: Sequence[Example], progress: Progress) -> tuple[list[Example], list[str]]:
        """The pictures, and the places of the rows that gave none."""
        segments = Counter(row.file for row in rows if row.segment and not row.span)
        found, empty = [], []
        for done, row in enumerate(rows):
            if self._is_ready(row):
                found.append(row)
                continue
            progress("Picking frames", done / len(rows))
            try:
                pictures = self._of_row(row, is_one_of_several=segments[row.file] > 1)
            except MediaError as error:
                raise ManifestError(f"{row.place}: {row.file.name}: {error}") from error
            found += pictures
            empty += [] if pictures else [row.place]
        return found, empty

    def _is_ready(self, row: Example) -> bool:
        lacks = (self._find_mask and not row.mask) or (self._picking.needs_examination and not row.examination)
        return not lacks and row.file.is_file() and is_one_picture(row.file)

    def _of_row(self, row: Example, *, is_one_of_several: bool) -> list[Example]:
        sources = [source for source in sources_at(row.file) if may_be_endoscopy(source.header)]
        files = [(str(source.path), source.path.stat().st_size, source.path.stat().st_mtime) for source in sources]
        models = [model.identity.sha256 for task, model in self._models.items() if task != self._task]
        key = repr((files, models, self._task, row.segment, row.span, row.mask, is_one_of_several, self._segment_names))
        folder = self._folder / hashlib.sha256(key.encode()).hexdigest()[:24]
        if not (index := folder / "picked.json").exists():
            folder.mkdir(parents=True, exist_ok=True)
            (partial := index.with_suffix(".partial")).write_text(json.dumps(self._pick(row, sources, folder)))
            partial.replace(index)
        picked = json.loads(index.read_text())
        if row.segment and not row.span and (is_one_of_several or any(site != Site.UNKNOWN for _, site, _ in picked)):
            if picked and all(site == Site.UNKNOWN for _, site, _ in picked):
                raise MediaError("no segment is named in it: give the columns start and end")
            picked = [entry for entry in picked if entry[1] == row.segment]
        kind = row.examination or next((kind for kind, _ in Counter(kind for *_, kind in picked).most_common(1)), "")
        return [
            replace(
                row,
                file=folder / f"{name}.png",
                mask=mask if (mask := folder / f"{name}-mask.png").exists() else row.mask,
                exam=row.exam or str(row.file),
                examination=kind,
            )
            for name, _, _ in evenly(picked, MOST_FRAMES)
        ]

    def _pick(self, row: Example, sources: Sequence[Source], folder: Path) -> list[tuple[int, Site, str]]:
        """Each picture's name, segment and kind of examination."""
        frames = sum(frame_count(source.header) for source in sources)
        is_chosen = len(sources) == frames == 1 and not sources[0].is_video()  # A person chose this one.
        if row.mask and not is_chosen:
            raise MediaError("a mask goes with one picture")

        def look_at(window: tuple[Source, list[CandidateFrame]]) -> tuple[Source, CandidateFrame | None, Mask | None]:
            source, candidate_frames = window
            best = (
                candidate_frames[len(candidate_frames) // 2]
                if self._picking.takes_unreadable
                else first_good_frame(candidate_frames)
            )
            if best is None or not best.is_intact():
                raise candidate_frames[0].damage or MediaError("a frame is damaged")
            if not (is_chosen or self._picking.takes_unreadable or self._is_usable(best)):
                return source, None, None
            if self._find_mask is None or row.mask:
                return source, best, None
            lesion = self._find_mask(best)
            return source, None if lesion is None else best, lesion

        picked: list[tuple[int, Site, str]] = []
        finder = SegmentFinder(Vocabulary(self._segment_names), ())
        stride = max(1, frames // (40 * MOST_FRAMES)) if self._picking.skips_through else 1
        for source, candidate, lesion in in_parallel(look_at, islice(self._windows(row, sources), 0, None, stride)):
            if candidate:
                Image.fromarray(candidate.picture).save(folder / f"{len(picked)}.png", compress_level=1)
                if lesion is not None:
                    Image.fromarray(lesion).save(folder / f"{len(picked)}-mask.png")
                site = finder.site_of(candidate, source.header)[0] if row.segment and not row.span else Site.UNKNOWN
                seen = candidate.examination if self._picking.needs_examination else {}
                picked.append((len(picked), site, max(ENDOSCOPIES, key=lambda kind: seen.get(kind, 0)) if seen else ""))
        return picked

    def _windows(self, row: Example, sources: Sequence[Source]) -> Iterator[tuple[Source, list[CandidateFrame]]]:
        for source in sources:
            frames = source.frames(skim=True)
            if span := row.span:
                frames = (frame for frame in frames if frame.seconds is not None and span[0] <= frame.seconds < span[1])
            for window in windows(frames):
                yield source, [CandidateFrame(source.uid, frame, self._models) for frame in window]

    def _is_usable(self, candidate: CandidateFrame) -> bool:
        return candidate.is_readable and (not self._picking.needs_white_light or candidate.view == "white-light")
