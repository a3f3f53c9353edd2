"""A lesion and its surroundings at the frame's own resolution."""

import cv2
import numpy as np

from analyzers.media.frames import Mask, Picture, resize, resize_mask
from analyzers.media.mucosa import Mucosa
from analyzers.models.shapes import INPUT_SIDE

MARGIN = 1.5


def at_native_size(mucosa: Mucosa, lesion: Mask) -> tuple[Picture, Mask]:
    height, width = mucosa.native.shape[:2]
    return mucosa.native * resize_mask(mucosa.visible, width, height)[..., None], resize_mask(lesion, width, height)


def crop_around(mucosa: Mucosa, lesion: Mask, margin: float = MARGIN) -> Picture:
    picture, mask = at_native_size(mucosa, lesion)
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    side = max(32, round(margin * max(width, height)))
    padded = np.pad(picture, ((side, side), (side, side), (0, 0)))
    top, left = side + top + (height - side) // 2, side + left + (width - side) // 2
    return resize(padded[top : top + side, left : left + side], INPUT_SIDE, INPUT_SIDE)
