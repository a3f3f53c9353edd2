"""Read the text on a recording's frames. Most never changes, and finding or reading it costs as much as encoding."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import cv2
import numpy as np

from analyzers.media.burned_in_text import Box, find_frame_lines
from analyzers.media.frames import Picture
from analyzers.media.ocr import recognize

_MOST_LINES = 40
_SEARCH_EVERY = 12
"""The frames of a video after which it is searched again, even if nothing seems to have changed."""
_CHANGED_LEVELS, _CHANGED_PIXELS = 48, 20
_CLOCK = re.compile(r"[\d\W]*\d:\d\d[\d\W]*")

Meaning = TypeVar("Meaning")


@dataclass(frozen=True)
class _Line(Generic[Meaning]):
    box: Box
    pixels: Picture
    meaning: Meaning
    is_clock: bool


class TextReader(Generic[Meaning]):
    """A reader that keeps what each line means to `interpret`, and never the line."""

    def __init__(self, interpret: Callable[[str], Meaning]) -> None:
        self._interpret = interpret
        self._known: list[_Line[Meaning]] = []
        self._searched, self._frames_since = np.zeros((0, 0, 3), np.uint8), 0
        self._fixed: list[Box] = []
        """The lines of the last search that a look at the view alone would miss or cut."""

    def read(self, picture: Picture) -> list[Meaning]:
        """Read a still's text. Any thread may call this."""
        self._known = lines = [self._line(picture, box) for box in find_frame_lines(picture)[:_MOST_LINES]]
        return [line.meaning for line in lines]

    def follow(self, frame: Picture, view: Box, lines_in_view: Sequence[Box]) -> list[Meaning]:
        """Read the text for a video, whose moving part is `view`.

        The rest of a frame is searched only when it changes.
        """
        self._frames_since += 1
        if self._frames_since < _SEARCH_EVERY and not self._has_new_marks(frame, view):
            before = [line.meaning for line in self._known[: len(self._fixed)]]
            boxes = self._with_fixed(lines_in_view)
            self._known = [self._restless(frame, view, box) or self._line(frame, box) for box in boxes]
            meanings = [line.meaning for line in self._known]
            if meanings[: len(before)] == before:  # Or the line may have outgrown its box.
                return meanings
        self._fixed = [box for box in find_frame_lines(frame) if not _is_among(box, view, lines_in_view)]
        self._searched, self._frames_since = frame, 0
        self._known = [self._line(frame, box) for box in self._with_fixed(lines_in_view)]
        return [line.meaning for line in self._known]

    def _with_fixed(self, lines_in_view: Sequence[Box]) -> list[Box]:
        loose = [box for box in lines_in_view if not any(_has_its_middle_in(box, fixed) for fixed in self._fixed)]
        return [*self._fixed, *loose][:_MOST_LINES]

    def _has_new_marks(self, frame: Picture, view: Box) -> bool:
        if frame.shape != self._searched.shape:
            return True
        changed = cv2.cvtColor(cv2.absdiff(frame, self._searched), cv2.COLOR_RGB2GRAY) > _CHANGED_LEVELS
        for box in (view, *self._fixed):
            changed[box] = False
        return bool(changed.sum() > _CHANGED_PIXELS)

    def _restless(self, frame: Picture, view: Box, box: Box) -> _Line[Meaning] | None:
        """The line, if it meant nothing and its pixels change without news: a clock, or words over moving mucosa."""
        line = next((line for line in self._known if _same_place(line.box, box) and not line.meaning), None)
        if line is None or _is_within(box, view):
            return line
        hours = np.s_[:, : line.pixels.shape[1] // 3]
        return line if line.is_clock and _looks_the_same(frame[line.box][hours], line.pixels[hours]) else None

    def _line(self, frame: Picture, box: Box) -> _Line[Meaning]:
        for line in self._known:
            if _same_place(line.box, box) and _looks_the_same(frame[line.box], line.pixels):
                return line
        text = recognize(frame[box])
        return _Line(box, frame[box].copy(), self._interpret(text), bool(_CLOCK.fullmatch(text)))


def _looks_the_same(now: Picture, before: Picture) -> bool:
    return now.shape == before.shape and bool(np.mean(cv2.absdiff(now, before) > _CHANGED_LEVELS) < 0.005)


def _same_place(first: Box, second: Box) -> bool:
    return all(abs(a.start - b.start) + abs(a.stop - b.stop) <= 6 for a, b in zip(first, second, strict=True))


def _is_within(box: Box, outer: Box) -> bool:
    return all(b.start <= a.start and a.stop <= b.stop for a, b in zip(box, outer, strict=True))


def _has_its_middle_in(box: Box, other: Box) -> bool:
    """Whether a box has its middle in another. Overlap would not do, as the boxes of neighbouring lines touch."""
    return all(b.start <= (a.start + a.stop) / 2 < b.stop for a, b in zip(box, other, strict=True))


def _is_among(box: Box, view: Box, lines_in_view: Sequence[Box]) -> bool:
    return _is_within(box, view) and any(_has_its_middle_in(line, box) for line in lines_in_view)
