"""What every decoder yields."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from analyzers.media.display import AS_STORED, Display

Picture = NDArray[np.uint8]
"""An array of rows x columns x RGB."""

Mask = NDArray[np.bool_]

WORKING_SIDE = 896
"""The size at which frames are handled, enough for the text detector when the field of view is half the frame's width.
"""


@dataclass(frozen=True)
class Frame:
    """One frame. Its pixels are converted only if someone asks, as most video frames are passed over."""

    number: int
    """The frame's number, counted from 1, as DICOM does."""
    seconds: float | None
    """The time in the video, or None for a still."""
    pixels: Callable[[], Picture]
    preference: float = 1
    """Its rank among neighbouring frames. It is 0 for one that needs others decoded first."""
    is_bulky: bool = False
    """Whether it holds its decoded pixels at full size."""
    display: Display = AS_STORED
    """What was done to the stored pixels to give `pixels`."""

    def displayed(self, display: Display) -> "Frame":
        """The stored frame, upright and with square pixels."""
        if display == AS_STORED:
            return self

        def pixels() -> Picture:
            stored = self.pixels()
            return display.turned(resize(stored, *working_size(*display.stretched(stored.shape[1], stored.shape[0]))))

        return replace(self, pixels=pixels, display=display)

    def showing(self, picture: Picture) -> "Frame":
        return replace(self, pixels=lambda: picture, is_bulky=False)


def working_size(width: int, height: int) -> tuple[int, int]:
    scale = min(1.0, WORKING_SIDE / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def resize(picture: Picture, width: int, height: int) -> Picture:
    shrinking = width * height < picture.shape[0] * picture.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(picture, (width, height), interpolation=method), np.uint8)


def resize_mask(mask: Mask, width: int, height: int) -> Mask:
    return resize(mask.astype(np.uint8) * 255, width, height) > 127


def to_working_size(picture: Picture) -> Picture:
    return resize(picture, *working_size(picture.shape[1], picture.shape[0]))
