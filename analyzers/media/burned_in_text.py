"""Find and read text that the equipment drew over the picture."""

import threading
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Generic, TypeVar

import cv2
import numpy as np
import openvino
from rapidocr import EngineType, RapidOCR
from rapidocr.ch_ppocr_det.utils import DBPostProcess, DetPreProcess

from analyzers.media.frames import Mask, Picture
from analyzers.models.runtime import Compiled, compile_graph, when_first_called

SEARCH_SIDE = 448
_TALLEST_LINE = 0.09 * SEARCH_SIDE
"""The detector also boxes ulcers and clusters of glints, which are taller than a line of text."""
_SMALLEST_SIDE, _MOST_LINES, _LEAST_READING_SCORE = 64, 40, 0.8
_SEARCH_EVERY = 6
"""Frames of a video, even if nothing seems to have changed."""
_CHANGED_LEVELS, _CHANGED_PIXELS = 48, 20

_reading = threading.Lock()
_scaled = DetPreProcess(SEARCH_SIDE, "min", [0.5] * 3, [0.5] * 3)
_boxes_in = DBPostProcess(thresh=0.3, box_thresh=0.5, unclip_ratio=1.6, use_dilation=True)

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
    """Reads the frames of one recording. It keeps what each line means to `interpret`, and never the line."""

    def __init__(self, interpret: Callable[[str], Meaning]) -> None:
        self._interpret = interpret
        self._known: list[tuple[Box, Picture, Meaning]] = []
        self._searched, self._frames_since = np.zeros((0, 0, 3), np.uint8), 0

    def read(self, frame: Picture, view: tuple[int, int, int, int] | None = None) -> list[Meaning]:
        """`view` is the moving part of a video's frame, if it is free of text."""
        # Most text never changes, and finding or reading it costs as much as the encoder.
        same = [entry for entry in self._known if _looks_the_same(frame[entry[0]], entry[1])]

        def line_at(box: Box) -> tuple[Box, Picture, Meaning]:
            return next((entry for entry in same if _same_place(entry[0], box)), None) or self._read(frame, box)

        meanings = [meaning for _, _, meaning in self._known]
        self._frames_since += 1
        if view and self._frames_since < _SEARCH_EVERY and not self._has_new_marks(frame, view):
            self._known = [line_at(box) for box, _, _ in self._known]
            if meanings == [meaning for _, _, meaning in self._known]:
                return meanings
        self._known = [line_at(box) for box in _lines(frame)[:_MOST_LINES]]
        self._searched, self._frames_since = frame, 0
        return [meaning for _, _, meaning in self._known]

    def _has_new_marks(self, frame: Picture, view: tuple[int, int, int, int]) -> bool:
        if frame.shape != self._searched.shape:
            return True
        left, top, width, height = view
        changed = cv2.cvtColor(cv2.absdiff(frame, self._searched), cv2.COLOR_RGB2GRAY) > _CHANGED_LEVELS
        for box in (np.s_[top : top + height, left : left + width], *(box for box, _, _ in self._known)):
            changed[box] = False
        return bool(changed.sum() > _CHANGED_PIXELS)

    def _read(self, frame: Picture, box: Box) -> tuple[Box, Picture, Meaning]:
        with _reading:
            found = _recognizer()(cv2.cvtColor(frame[box], cv2.COLOR_RGB2BGR), use_det=False, use_rec=True)
        line = found.txts[0] if found.txts and found.scores[0] >= _LEAST_READING_SCORE else ""
        return box, frame[box].copy(), self._interpret(line)


def _looks_the_same(now: Picture, before: Picture) -> bool:
    return now.shape == before.shape and bool(np.mean(cv2.absdiff(now, before) > _CHANGED_LEVELS) < 0.005)


def _same_place(first: Box, second: Box) -> bool:
    return all(abs(a.start - b.start) + abs(a.stop - b.stop) <= 6 for a, b in zip(first, second, strict=True))


def _lines(picture: Picture) -> list[Box]:
    if min(picture.shape[:2]) < _SMALLEST_SIDE or max(picture.shape[:2]) > 4 * min(picture.shape[:2]):
        return []
    scaled = _scaled(cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[0]
    likelihood = _detector(scaled.shape[1:] == (SEARCH_SIDE, SEARCH_SIDE))(scaled)
    boxes, _ = _boxes_in(likelihood[None], picture.shape[:2])
    rectangles = sorted((cv2.boundingRect(box.astype(np.int32)) for box in boxes), key=lambda rectangle: rectangle[1])
    return [
        (slice(max(0, top), top + height), slice(max(0, left), left + width)) for left, top, width, height in rectangles
    ]


@cache
def _detector(is_square: bool) -> Compiled:
    """RapidOCR's own engine serves one thread, and a fixed shape runs a quarter faster."""

    def prepare() -> Compiled:
        graph = openvino.Core().read_model(str(files("rapidocr") / "models/PP-OCRv6_det_small.onnx"))
        graph.reshape([1, 3, *[SEARCH_SIDE if is_square else -1] * 2])
        # Whole frames are searched by one thread, and each stream would hold their large activations.
        return compile_graph(graph) if is_square else compile_graph(graph, threads=1)

    return when_first_called(prepare)


@cache
def _recognizer() -> RapidOCR:
    return RapidOCR(
        params={
            "Global.use_cls": False,
            "Global.use_preprocess_img": False,
            "Global.log_level": "critical",
            "Rec.engine_type": EngineType.OPENVINO,
            "EngineConfig.openvino.inference_num_threads": 1,
            "EngineConfig.openvino.enable_cpu_pinning": False,
        }
    )
