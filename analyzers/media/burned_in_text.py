"""Find text that the equipment drew over the picture."""

import math
from collections.abc import Iterable
from itertools import product

import cv2
import numpy as np
from rapidocr.ch_ppocr_det.utils import DBPostProcess

from analyzers.media.frames import Mask, Picture, resize
from analyzers.media.ocr import SEARCH_SIDE, recognize, text_likelihood
from analyzers.models.runtime import Floats
from analyzers.models.shapes import IMAGENET_LEVELS

_USUAL_LINE, _TALLEST_LINE = 0.09 * SEARCH_SIDE, 0.2 * SEARCH_SIDE
"""The detector also boxes ulcers and clusters of glints, which are taller than a usual line of text."""
_SMALLEST_SIDE, _LEAST_OVERLAP = 64, 64

_PLAIN_LEVELS = np.full((2, 3, 1, 1), 0.5, np.float32)
_IMAGENET_LEVELS = np.array(IMAGENET_LEVELS, np.float32)[..., None, None]
"""Each channel's mean and deviation."""
_boxes_in = DBPostProcess(thresh=0.3, box_thresh=0.5, unclip_ratio=1.6, use_dilation=True)

Box = tuple[slice, slice]


def find_view_lines(picture: Picture) -> list[Box]:
    """Lines of text in a square of SEARCH_SIDE pixels. A tall box counts only if it can be read."""
    return [
        box
        for box in _lines(picture, _PLAIN_LEVELS)
        if is_like_a_line(box) and (_sides(box)[0] <= _USUAL_LINE or len(recognize(picture[box])) > 2)
    ]


def is_like_a_line(box: Box) -> bool:
    height, width = _sides(box)
    return height <= _USUAL_LINE or (height <= _TALLEST_LINE and width > 1.3 * height)


def _sides(box: Box) -> list[int]:
    return [span.stop - span.start for span in box]


def marked(lines: Iterable[Box]) -> Mask:
    text = np.zeros((SEARCH_SIDE, SEARCH_SIDE), bool)
    for box in lines:
        text[box] = True
    return text


def find_frame_lines(frame: Picture, shorter_side: int = SEARCH_SIDE) -> list[Box]:
    """The lines of text of a whole frame. At the plain levels, the detector overlooks clear words on a black panel."""
    return _lines(frame, _IMAGENET_LEVELS, shorter_side)


def _lines(picture: Picture, levels: Floats, shorter_side: int = SEARCH_SIDE) -> list[Box]:
    if min(picture.shape[:2]) < _SMALLEST_SIDE or max(picture.shape[:2]) > 4 * min(picture.shape[:2]):
        return []
    scaled = (_channels(picture, shorter_side) - levels[0]) / levels[1]
    likelihood = np.zeros((1, *scaled.shape[1:]), np.float32)
    for square in product(*map(_spans, scaled.shape[1:])):
        likelihood[:, *square] = np.maximum(likelihood[:, *square], text_likelihood(scaled[:, *square]))
    boxes, _ = _boxes_in(likelihood[None], picture.shape[:2])
    rectangles = sorted((cv2.boundingRect(box.astype(np.int32)) for box in boxes), key=lambda rectangle: rectangle[1])
    return [
        (slice(max(0, top), top + height), slice(max(0, left), left + width)) for left, top, width, height in rectangles
    ]


def _channels(picture: Picture, shorter_side: int) -> Floats:
    """Blue, green and red from 0 to 1."""
    width, height = (round(length * shorter_side / min(picture.shape[:2])) for length in picture.shape[1::-1])
    return np.asarray(cv2.dnn.blobFromImage(resize(picture, width, height), 1 / 255, swapRB=True)[0], np.float32)


def _spans(length: int) -> list[slice]:
    """The ranges that are searched. A picture that is larger than the detector's square is searched in several."""
    count = 1 + math.ceil((length - SEARCH_SIDE) / (SEARCH_SIDE - _LEAST_OVERLAP))
    return [slice(start, start + SEARCH_SIDE) for start in np.linspace(0, length - SEARCH_SIDE, count, dtype=int)]
