"""Find text that the equipment drew over the picture."""

from functools import cache

import cv2
import numpy as np
from rapidocr import EngineType, RapidOCR

from analyzers.media.frames import Mask, Picture

SEARCH_SIDE = 448
_TALLEST_LINE = 0.09 * SEARCH_SIDE
"""The detector also boxes ulcers and clusters of glints, which are taller than a line of text."""


def find_text(picture: Picture) -> Mask:
    """Mark lines of text in a square of SEARCH_SIDE pixels. They are located, never read."""
    text = np.zeros(picture.shape[:2], np.uint8)
    boxes = _detector()(cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)).boxes
    for box in () if boxes is None else boxes:
        left, top, width, height = cv2.boundingRect(box.astype(np.int32))
        if height <= _TALLEST_LINE:
            text[max(0, top) : top + height, max(0, left) : left + width] = 1
    return text > 0


@cache
def _detector() -> RapidOCR:
    return RapidOCR(
        params={
            "Global.use_cls": False,
            "Global.use_rec": False,
            "Global.log_level": "critical",
            "Det.engine_type": EngineType.OPENVINO,
            "Det.limit_side_len": SEARCH_SIDE,
        }
    )
