"""Remove text from pictures that will leave the hospital. The one quick search of an analysis misses faint letters."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from analyzers.media.burned_in_text import find_frame_lines, is_like_a_line, marked
from analyzers.media.frames import Mask, Picture, resize, resize_mask
from analyzers.media.lettering import lettering_in
from analyzers.media.ocr import SEARCH_SIDE, recognize
from analyzers.utilities.parallel import in_parallel

_BLACK = 6
"""The brightest that a blacked-out pixel gets in a JPEG."""
_USUALLY = 0.25
_ENLARGED = 832
"""The side of an enlarged picture, which holds four of the detector's squares."""
_MAY_BE_LETTERS, _STILL_LETTERS = 0.3, 0.5
_SLIVER = np.ones((7, 7), np.uint8)
_MARGIN = np.ones((13, 61), np.uint8)
"""The margin around faint letters, whose neighbours in the line may be fainter still."""


@dataclass(frozen=True)
class _Searched:
    view: Picture
    text: Mask
    black: Mask
    has_large_text: bool
    """Whether it has text too large to be blacked out as a line."""


def redacted(views: Sequence[Picture]) -> list[Picture | None]:
    """The masked pictures of one study, with None for each that must be withheld.

    Text stays in its place, so what is blacked out in many pictures is blacked out in all.
    """
    found = list(in_parallel(_search, views))
    counts = sum((one.text | one.black for one in found), np.zeros((SEARCH_SIDE, SEARCH_SIDE)))
    usual = cv2.dilate((counts > _USUALLY * len(views)).astype(np.uint8), _SLIVER) > 0

    def unless_in_doubt(one: _Searched) -> Picture | None:
        # Slivers between two black boxes, and specks of black, would pass for letters themselves.
        hidden = cv2.morphologyEx((one.text | one.black | usual).astype(np.uint8), cv2.MORPH_CLOSE, _SLIVER) > 0
        masked = one.view * ~resize_mask(hidden, one.view.shape[1], one.view.shape[0])[..., None]
        return None if one.has_large_text or lettering_in(masked).max() > _STILL_LETTERS else masked

    return list(in_parallel(unless_in_doubt, found))


def _search(view: Picture) -> _Searched:
    square = resize(view, SEARCH_SIDE, SEARCH_SIDE)
    detail = square.astype(np.float32) - cv2.medianBlur(square, 21)
    without_mucosa = np.clip(128 + 2 * detail, 0, 255).astype(np.uint8)
    # Green or orange letters can be exactly as bright as the mucosa behind them.
    colourfulness = np.linalg.norm(cv2.cvtColor(detail, cv2.COLOR_RGB2YCrCb)[..., 1:], axis=2)
    by_colour = np.dstack([np.clip(255 - 5 * colourfulness, 0, 255).astype(np.uint8)] * 3)
    boxes = [box for shown in (square, ~square, without_mucosa, by_colour) for box in find_frame_lines(shown)]
    has_large_text = any(len(recognize(square[box])) > 2 for box in boxes if not is_like_a_line(box))
    boxes += [box for shown in (square, by_colour) for box in find_frame_lines(shown, _ENLARGED)]
    letters = cv2.dilate((lettering_in(square) > _MAY_BE_LETTERS).astype(np.uint8), _MARGIN) > 0
    text = marked(filter(is_like_a_line, boxes)) | letters
    return _Searched(view, text, square.max(axis=2) <= _BLACK, has_large_text)
