"""Turn a row that labels a video, a DICOM object or a study into pictures that inherit its label."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from analyzers.errors import ManifestError, MediaError
from analyzers.examination import may_be_endoscopy
from analyzers.findings import ENDOSCOPIES, Site
from analyzers.looks import Look
from analyzers.media.frames import Mask, resize_mask
from analyzers.media.header import frame_count
from analyzers.media.kinds import is_one_picture
from analyzers.media.sources import Source, sources_at
from analyzers.media.windows import windows
from analyzers.models.folder import Model
from analyzers.models.heads import compile_patch_scorer
from analyzers.outlines import outlines_in
from analyzers.parallel import in_parallel
from analyzers.progress import Progress
from analyzers.readability import first_good_look
from analyzers.sampling import evenly
from analyzers.segments import SegmentFinder
from analyzers.training.manifest import Example, SegmentNames
from analyzers.vocabulary import Vocabulary

MOST_FRAMES = 60
"""Of one row, so that a long video does not outweigh many short ones."""
_UNFILTERED = ("readability", "view", "examination", "cleansing")
"""Tasks that must see bad frames too."""


class Picker:
    def __init__(
        self, task: str, models: dict[str, Model], folder: Path, segment_names: SegmentNames | None = None
    ) -> None:
        self._task, self._models, self._folder = task, models, folder
        self._segment_names = dict(segment_names or {})
        self._find_lesions = compile_patch_scorer(models["lesions"].weights, models["lesions"].identity.sha256)

    def pictures(self, rows: Sequence[Example], progress: Progress) -> tuple[list[Example], list[str]]:
        """Also the places of the rows that gave none."""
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
        lacks = (self._task == "histology" and not row.mask) or (self._task == "diagnosis" and not row.examination)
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

        def look_at(window: tuple[Source, list[Look]]) -> tuple[Source, Look | None, Mask | None]:
            source, looks = window
            best = looks[len(looks) // 2] if self._task in _UNFILTERED else first_good_look(looks)
            if best is None or not best.is_intact():
                raise looks[0].damage or MediaError("a frame is damaged")
            if not (is_chosen or self._task in _UNFILTERED or self._is_usable(best)):
                return source, None, None
            if self._task != "histology" or row.mask:
                return source, best, None
            lesion = self._largest_lesion(best)
            return source, None if lesion is None else best, lesion

        picked: list[tuple[int, Site, str]] = []
        finder = SegmentFinder(Vocabulary(self._segment_names), ())
        # A capsule's frames need no search, so only as many are decoded as are kept.
        stride = max(1, frames // (40 * MOST_FRAMES)) if self._task == "cleansing" else 1
        for source, look, lesion in in_parallel(look_at, islice(self._windows(row, sources), 0, None, stride)):
            if look:
                Image.fromarray(look.picture).save(folder / f"{len(picked)}.png", compress_level=1)
                if lesion is not None:
                    Image.fromarray(lesion).save(folder / f"{len(picked)}-mask.png")
                site = finder.site_of(look, source.header)[0] if row.segment and not row.span else Site.UNKNOWN
                seen = look.examination if self._task == "diagnosis" else {}
                picked.append((len(picked), site, max(ENDOSCOPIES, key=lambda kind: seen.get(kind, 0)) if seen else ""))
        return picked

    def _windows(self, row: Example, sources: Sequence[Source]) -> Iterator[tuple[Source, list[Look]]]:
        for source in sources:
            frames = source.frames(skim=True)
            if span := row.span:
                frames = (frame for frame in frames if frame.seconds is not None and span[0] <= frame.seconds < span[1])
            for window in windows(frames):
                yield source, [Look(source.uid, frame, self._models) for frame in window]

    def _is_usable(self, look: Look) -> bool:
        return look.is_readable and (self._task != "mayo" or look.view == "white-light")

    def _largest_lesion(self, look: Look) -> Mask | None:
        """Over the whole frame."""
        threshold = self._models["lesions"].card.settings["threshold"]
        if not (outlines := outlines_in(self._find_lesions(look.encoding.shared), threshold)):
            return None
        (left, top, width, height), whole = look.mucosa.box, np.zeros(look.picture.shape[:2], bool)
        whole[top : top + height, left : left + width] = resize_mask(outlines[0].mask, width, height)
        return whole
