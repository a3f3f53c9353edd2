"""Choose the frames that are looked at in the rest of a capsule recording, which has too many for the encoder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from analyzers.errors import MediaError
from analyzers.findings import RUN_LENGTH
from analyzers.media.frames import Frame, Picture
from analyzers.media.header import frame_count, text_in
from analyzers.media.sources import Source
from analyzers.media.windows import WINDOW_SECONDS

_CHECKS = 100
_EQUIPMENT = ("Rows", "Columns", "Manufacturer", "ManufacturerModelName", "SeriesInstanceUID")

Place = tuple[int, int]
"""A source's index in its recording, and a window's number in that source."""


@dataclass(frozen=True)
class Spot:
    place: Place
    frame: Frame
    passed: list[Place]
    """The windows since the last check."""


def window_number(frame: int, seconds: float | None) -> int:
    return frame if seconds is None else int(seconds // WINDOW_SECONDS)


def spots(sources: Sequence[Source], after: Place, report: Callable[[str, MediaError], None]) -> Iterator[Spot]:
    """The frames to check: evenly spread ones, the last window's, and the first from other equipment."""
    frames_in_all = sum(frame_count(source.header) for source in sources)
    known: set[tuple[str, ...]] = set()
    passed: list[Place] = []
    checked_at, unchecked = 0, None
    for place, frame, position in _first_frames(sources, report):
        equipment = tuple(text_in(sources[place[0]].header, keyword) for keyword in _EQUIPMENT)
        is_new = equipment not in known and len(known) < _CHECKS
        known.add(equipment)
        # A header may not tell how long its video is.
        is_due = len(passed) >= RUN_LENGTH - 1 and position - checked_at >= max(frames_in_all, position) / _CHECKS
        if place <= after:
            checked_at = position
        elif is_new or is_due:
            yield Spot(place, frame, passed)
            passed, checked_at, unchecked = [], position, None
        else:
            passed.append(place)
            unchecked = frame
    if unchecked:
        yield Spot(passed[-1], unchecked, passed[:-1])


def _first_frames(
    sources: Sequence[Source], report: Callable[[str, MediaError], None]
) -> Iterator[tuple[Place, Frame, int]]:
    """The first frame of each window, with its position among all the recording's frames."""
    before = 0
    for index, source in enumerate(sources):
        count = frame_count(source.header)
        # Of 50,000 stills, only those that are checked are opened.
        is_single = count == 1 and not source.is_video()
        frames = [Frame(1, None, partial(_only_picture, source))] if is_single else source.frames(skim=True)
        try:
            for number, window in groupby(frames, lambda frame: window_number(frame.number, frame.seconds)):
                yield (index, number), (first := next(window)), before + first.number
        except MediaError as error:
            report(source.uid, error)
        before += count


def _only_picture(source: Source) -> Picture:
    return next(source.frames()).pixels()
