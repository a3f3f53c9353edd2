"""Score one capsule frame, fast enough for 50,000 of them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

from analyzers.media.frames import Picture, resize, resize_mask
from analyzers.models.folder import Weights
from analyzers.models.heads import ordered_probabilities
from analyzers.models.runtime import Floats, compile_network

if TYPE_CHECKING:
    from torch import nn

SIDE = 128
LENS = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, SIDE)] * 2)) <= 1.04
"""Cameras differ in their corners, where viewers also put text."""
_THRESHOLDS = 4


def lens_view(frame: Picture, box: Sequence[float], side: int = SIDE) -> Picture:
    """`box` is left, top, width and height, as shares of the frame."""
    rows, columns = frame.shape[:2]
    left, top, width, height = (round(share * length) for share, length in zip(box, (columns, rows) * 2, strict=True))
    return resize(frame[top : top + max(1, height), left : left + max(1, width)], side, side)


def through_lens(frame: Picture, box: Sequence[float]) -> Picture:
    """What the network is shown, at a size for people."""
    return lens_view(frame, box, 3 * SIDE) * resize_mask(LENS, 3 * SIDE, 3 * SIDE)[..., None]


def network_input(view: Picture, recipe: str) -> Picture:
    if recipe == "gray-s-b":
        grey, hsv, lab = (
            cv2.cvtColor(view, code) for code in (cv2.COLOR_RGB2GRAY, cv2.COLOR_RGB2HSV, cv2.COLOR_RGB2Lab)
        )
        view = np.dstack([grey, hsv[..., 1], lab[..., 2]])
    return view * LENS[..., None]


class FrameScorer:
    def __init__(self, weights: Weights, recipe: str, cache_key: str = "") -> None:
        def build() -> "nn.Module":
            from analyzers.models.networks import CoverageNet, with_weights

            return with_weights(CoverageNet(), weights)

        self._network, self._recipe = compile_network(build, (SIDE, SIDE, 3), cache_key), recipe

    def logits(self, view: Picture) -> Floats:
        return self._network(network_input(view, self._recipe))[:_THRESHOLDS]

    def at_least(self, view: Picture) -> Floats:
        """P(>= 2) to P(>= 5)."""
        return ordered_probabilities(self.logits(view))

    def dirt_map(self, view: Picture) -> Floats:
        cells = self._network(network_input(view, self._recipe))[_THRESHOLDS:]
        return cells.reshape(SIDE // 16, SIDE // 16)


def score_of(at_least: Floats) -> int:
    return 1 + int((at_least > 0.5).sum())
