"""Find and read text that the equipment drew over the picture."""

from collections.abc import Callable
from functools import cache
from typing import Generic, TypeVar

import cv2
import numpy as np
from rapidocr import EngineType, RapidOCR

from analyzers.media.frames import Mask, Picture

SEARCH_SIDE = 448
_TALLEST_LINE = 0.09 * SEARCH_SIDE
"""The detector also boxes ulcers and clusters of glints, which are taller than a line of text."""
_SMALLEST_SIDE, _MOST_LINES, _LEAST_READING_SCORE = 64, 40, 0.8

Box = tuple[slice, slice]
Meaning = TypeVar("Meaning")


def find_text(picture: Picture) -> Mask:
    """Mark lines of text in a square of SEARCH_SIDE pixels, without reading them."""
    text = np.zeros(picture.shape[:2], bool)
    for rows, columns in _lines(picture):
        if rows.stop - rows.start <= _TALLEST_LINE:
            text[rows, columns] = True
    return text


class TextReader(Generic[Meaning]):
    """Reads the frames of one object. It keeps what each line means to `interpret`, and never the line."""

    def __init__(self, interpret: Callable[[str], Meaning]) -> None:
        self._interpret = interpret
        self._known: list[tuple[Box, Picture, Meaning]] = []

    def read(self, frame: Picture) -> list[Meaning]:
        # Most text never changes, and reading a line costs as much as finding them all.
        known = [entry for entry in self._known if _looks_the_same(frame[entry[0]], entry[1])]
        self._known = [
            next((entry for entry in known if _same_place(entry[0], box)), None) or self._read(frame, box)
            for box in _lines(frame)[:_MOST_LINES]
        ]
        return [meaning for _, _, meaning in self._known]

    def _read(self, frame: Picture, box: Box) -> tuple[Box, Picture, Meaning]:
        found = _engine()(cv2.cvtColor(frame[box], cv2.COLOR_RGB2BGR), use_det=False, use_rec=True)
        line = found.txts[0] if found.txts and found.scores[0] >= _LEAST_READING_SCORE else ""
        return box, frame[box].copy(), self._interpret(line)


def _looks_the_same(now: Picture, before: Picture) -> bool:
    return now.shape == before.shape and bool(np.mean(cv2.absdiff(now, before) > 48) < 0.005)


def _same_place(first: Box, second: Box) -> bool:
    return all(abs(a.start - b.start) + abs(a.stop - b.stop) <= 6 for a, b in zip(first, second, strict=True))


def _lines(picture: Picture) -> list[Box]:
    if min(picture.shape[:2]) < _SMALLEST_SIDE or max(picture.shape[:2]) > 4 * min(picture.shape[:2]):
        return []
    boxes = _engine()(cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), use_det=True, use_rec=False).boxes
    rectangles = (cv2.boundingRect(box.astype(np.int32)) for box in (() if boxes is None else boxes))
    return [
        (slice(max(0, top), top + height), slice(max(0, left), left + width)) for left, top, width, height in rectangles
    ]


@cache
def _engine() -> RapidOCR:
    return RapidOCR(
        params={
            "Global.use_cls": False,
            "Global.use_preprocess_img": False,
            "Global.log_level": "critical",
            "Det.engine_type": EngineType.OPENVINO,
            "Det.limit_side_len": SEARCH_SIDE,
            "Rec.engine_type": EngineType.OPENVINO,
        }
    )
