"""Remove text from pictures that will leave the hospital. The one quick search of an analysis misses faint letters."""

from collections.abc import Sequence

import cv2
import numpy as np

from analyzers.media.burned_in_text import find_frame_lines, is_like_a_line, marked
from analyzers.media.frames import Mask, Picture, resize, resize_mask
from analyzers.media.ocr import SEARCH_SIDE
from analyzers.parallel import in_parallel

_BLACK = 6
"""The brightest that a blacked-out pixel gets in a JPEG."""
_USUALLY = 0.25
_ENLARGED = 832
"""Four of the detector's squares."""


def redacted(views: Sequence[Picture]) -> list[Picture]:
    """Of one study. Text stays in its place, so what is blacked out in many pictures is blacked out in all."""
    found = list(in_parallel(_text_and_black, views))
    usual = sum((text | black for text, black in found), np.zeros((SEARCH_SIDE, SEARCH_SIDE))) > _USUALLY * len(views)
    return [
        view * ~resize_mask(text | usual, view.shape[1], view.shape[0])[..., None]
        for view, (text, _) in zip(views, found, strict=True)
    ]


def _text_and_black(view: Picture) -> tuple[Mask, Mask]:
    square = resize(view, SEARCH_SIDE, SEARCH_SIDE)
    detail = square.astype(np.float32) - cv2.medianBlur(square, 21)
    without_mucosa = np.clip(128 + 2 * detail, 0, 255).astype(np.uint8)
    # Green or orange letters can be exactly as bright as the mucosa behind them.
    colourfulness = np.linalg.norm(cv2.cvtColor(detail, cv2.COLOR_RGB2YCrCb)[..., 1:], axis=2)
    by_colour = np.dstack([np.clip(255 - 5 * colourfulness, 0, 255).astype(np.uint8)] * 3)
    boxes = [box for shown in (square, ~square, without_mucosa, by_colour) for box in find_frame_lines(shown)]
    boxes += find_frame_lines(square, _ENLARGED)
    return marked(filter(is_like_a_line, boxes)), square.max(axis=2) <= _BLACK
