"""Find text that the equipment drew over the picture."""

import math
from collections.abc import Iterable
from importlib.resources import files
from itertools import product

import cv2
import numpy as np
import openvino
from rapidocr.ch_ppocr_det.utils import DBPostProcess

from analyzers.media.frames import Mask, Picture, resize
from analyzers.models.runtime import Floats, compile_graph, core, when_first_called
from analyzers.models.shapes import IMAGENET_LEVELS

SEARCH_SIDE = 448
_TALLEST_LINE = 0.09 * SEARCH_SIDE
"""The detector also boxes ulcers and clusters of glints, which are taller than a line of text."""
_SMALLEST_SIDE, _LEAST_OVERLAP = 64, 64

_PLAIN_LEVELS = np.full((2, 3, 1, 1), 0.5, np.float32)
_IMAGENET_LEVELS = np.array(IMAGENET_LEVELS, np.float32)[..., None, None]
"""Each channel's mean and deviation."""
_boxes_in = DBPostProcess(thresh=0.3, box_thresh=0.5, unclip_ratio=1.6, use_dilation=True)

Box = tuple[slice, slice]


def find_view_lines(picture: Picture) -> list[Box]:
    """Lines of text in a square of SEARCH_SIDE pixels, without reading them."""
    return [box for box in _lines(picture, _PLAIN_LEVELS) if box[0].stop - box[0].start <= _TALLEST_LINE]


def marked(lines: Iterable[Box]) -> Mask:
    text = np.zeros((SEARCH_SIDE, SEARCH_SIDE), bool)
    for box in lines:
        text[box] = True
    return text


def find_frame_lines(frame: Picture) -> list[Box]:
    """Of a whole frame. At the plain levels, the detector overlooks clear words on a black panel."""
    return _lines(frame, _IMAGENET_LEVELS)


def _lines(picture: Picture, levels: Floats) -> list[Box]:
    if min(picture.shape[:2]) < _SMALLEST_SIDE or max(picture.shape[:2]) > 4 * min(picture.shape[:2]):
        return []
    scaled = (_channels(picture) - levels[0]) / levels[1]
    likelihood = np.zeros((1, *scaled.shape[1:]), np.float32)
    for square in product(*map(_spans, scaled.shape[1:])):
        likelihood[:, *square] = np.maximum(likelihood[:, *square], _detector(scaled[:, *square]))
    boxes, _ = _boxes_in(likelihood[None], picture.shape[:2])
    rectangles = sorted((cv2.boundingRect(box.astype(np.int32)) for box in boxes), key=lambda rectangle: rectangle[1])
    return [
        (slice(max(0, top), top + height), slice(max(0, left), left + width)) for left, top, width, height in rectangles
    ]


def _channels(picture: Picture) -> Floats:
    """Blue, green and red from 0 to 1, with a shorter side of SEARCH_SIDE."""
    width, height = (round(length * SEARCH_SIDE / min(picture.shape[:2])) for length in picture.shape[1::-1])
    return np.asarray(cv2.dnn.blobFromImage(resize(picture, width, height), 1 / 255, swapRB=True)[0], np.float32)


def _spans(length: int) -> list[slice]:
    """The detector has one shape, since each further one costs it 100 MB. Longer pictures are searched in squares."""
    count = 1 + math.ceil((length - SEARCH_SIDE) / (SEARCH_SIDE - _LEAST_OVERLAP))
    return [slice(start, start + SEARCH_SIDE) for start in np.linspace(0, length - SEARCH_SIDE, count, dtype=int)]


def ocr_graph(part: str, rows: int, columns: int) -> openvino.Model:
    graph = core().read_model(str(files("rapidocr") / f"models/PP-OCRv6_{part}_small.onnx"))
    graph.reshape([1, 3, rows, columns])
    return graph


# RapidOCR's own engine serves one thread, and a fixed shape runs a quarter faster.
_detector = when_first_called(lambda: compile_graph(ocr_graph("det", SEARCH_SIDE, SEARCH_SIDE)))
