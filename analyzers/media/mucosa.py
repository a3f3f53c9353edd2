"""The one preprocessing, shared by training and inference: a frame reduced to its mucosa."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from analyzers.media.burned_in_text import Box, find_view_lines, marked
from analyzers.media.field_of_view import find_field_of_view
from analyzers.media.frames import Mask, Picture, resize, resize_mask
from analyzers.media.ocr import SEARCH_SIDE
from analyzers.models.shapes import INPUT_SIDE


@dataclass(frozen=True)
class Mucosa:
    """The field of view, stretched to a square as in Gutierrez Becker et al. (2021)."""

    picture: Picture
    visible: Mask
    """The mask of the mucosa, False on borders, insets and text."""
    box: tuple[int, int, int, int]
    """Left, top, width and height in the frame."""
    native: Picture
    """The box as the frame has it."""
    frame_size: tuple[int, int]
    lines: Sequence[Box] = ()
    """The lines of text, in the square."""

    def in_frame(self, part: Box = np.s_[0:SEARCH_SIDE, 0:SEARCH_SIDE]) -> Box:
        left, top, width, height = self.box

        def placed(span: slice, start: int, length: int) -> slice:
            first, last = span.start * length // SEARCH_SIDE, -(-span.stop * length // SEARCH_SIDE)
            return slice(start + first, start + min(last, length))

        return placed(part[0], top, height), placed(part[1], left, width)

    def place(self, mask: Mask) -> Mask:
        """Bring a mask over the whole frame into this square."""
        left, top, width, height = self.box
        inside = resize_mask(mask, *self.frame_size)[top : top + height, left : left + width]
        return resize_mask(inside, SEARCH_SIDE, SEARCH_SIDE)

    def model_input(self, side: int = INPUT_SIDE) -> Picture:
        return masked_input(self.native if side > SEARCH_SIDE else self.picture, self.visible, side)


def extract_mucosa(frame: Picture, *, seek_text: bool = True) -> Mucosa:
    view = find_field_of_view(frame).astype(np.uint8)
    left, top, width, height = cv2.boundingRect(view)
    area = np.s_[top : top + height, left : left + width]
    picture = resize(frame[area], SEARCH_SIDE, SEARCH_SIDE)
    visible = resize(view[area], SEARCH_SIDE, SEARCH_SIDE) > 0
    lines, size = find_view_lines(picture) if seek_text else [], (frame.shape[1], frame.shape[0])
    return Mucosa(picture, visible & ~marked(lines), (left, top, width, height), frame[area], size, lines)


def masked_input(picture: Picture, visible: Mask, side: int = INPUT_SIDE) -> Picture:
    return resize(picture, side, side) * resize_mask(visible, side, side)[..., None]
