"""Cut a stream of frames into 5-second windows, as in Gutierrez Becker et al. (2021)."""

from collections.abc import Iterable, Iterator

from analyzers.errors import MediaError
from analyzers.media.frames import Frame

WINDOW_SECONDS = 5.0
CANDIDATE_SECONDS = 0.5


def windows(frames: Iterable[Frame]) -> Iterator[list[Frame]]:
    """Each window's candidates, two a second. A still is a window of its own."""
    window: list[Frame] = []
    try:
        for frame in frames:
            if window and not _same_slot(window[-1], frame, WINDOW_SECONDS):
                yield _light(window)
                window = []
            if not window or not _same_slot(window[-1], frame, CANDIDATE_SECONDS):
                window.append(frame)
            elif frame.preference > window[-1].preference:
                window[-1] = frame
    except MediaError:
        if window:
            yield _light(window)
        raise
    if window:
        yield _light(window)


def _light(window: list[Frame]) -> list[Frame]:
    """The frame without its full-size pixels. Several windows wait at a time, and ten 4K frames would take 120 MB."""
    return [frame.showing(frame.pixels()) if frame.is_bulky else frame for frame in window]


def _same_slot(first: Frame, second: Frame, length: float) -> bool:
    if first.seconds is None or second.seconds is None:
        return False
    return first.seconds // length == second.seconds // length
