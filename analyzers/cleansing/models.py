"""Score one capsule frame, fast enough for 50,000 of them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np
from scipy.special import softmax

from analyzers.media.frames import Picture, resize, resize_mask
from analyzers.models.folder import Model, Weights
from analyzers.models.heads import ordered_probabilities, within_classes
from analyzers.models.published import as_square, at_least_from, compile_published, side_of
from analyzers.models.runtime import Compiled, Floats, compile_network

if TYPE_CHECKING:
    from torch import nn

SIDE = 128
LENS = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, SIDE)] * 2)) <= 1.04
"""The round part of the view. Cameras differ in their corners, where viewers also put text."""
SCORES = ("1", "2", "3", "4", "5")
_THRESHOLDS = 4


def lens_view(frame: Picture, box: Sequence[float], side: int = SIDE) -> Picture:
    """The field of view as a square. `box` is left, top, width and height, as shares of the frame."""
    rows, columns = frame.shape[:2]
    left, top, width, height = (round(share * length) for share, length in zip(box, (columns, rows) * 2, strict=True))
    return resize(frame[top : top + max(1, height), left : left + max(1, width)], side, side)


def through_lens(frame: Picture, box: Sequence[float]) -> Picture:
    """What the network is shown, at a size for people."""
    return network_input(lens_view(frame, box, 3 * SIDE), "default")


def network_input(view: Picture, recipe: str) -> Picture:
    if recipe != "default":
        grey, hsv, lab = (
            cv2.cvtColor(view, code) for code in (cv2.COLOR_RGB2GRAY, cv2.COLOR_RGB2HSV, cv2.COLOR_RGB2Lab)
        )
        view = np.dstack([grey, hsv[..., 1], lab[..., 2]])
    return view * resize_mask(LENS, len(view), len(view))[..., None]


def compile_coverage_net(weights: Weights, cache_key: str = "") -> Compiled:
    def build() -> "nn.Module":
        from analyzers.models.networks import CoverageNet, with_weights

        return with_weights(CoverageNet(), weights)

    return compile_network(build, (SIDE, SIDE, 3), cache_key)


class FrameScorer:
    def __init__(self, model: Model) -> None:
        self._card, self._marks_dirt = model.card, model.card.recipe != "two-stage"
        self.side = SIDE if self._marks_dirt else side_of(model)
        self._network = (
            compile_coverage_net(model.weights, model.identity.sha256) if self._marks_dirt else compile_published(model)
        )

    def at_least(self, view: Picture) -> Floats:
        """The probabilities P(>= 2) to P(>= 5)."""
        outputs = self._network(network_input(view, self._card.recipe))
        if self._marks_dirt:
            at_least = ordered_probabilities(outputs[:_THRESHOLDS])
        else:
            at_least = at_least_from(softmax(outputs.mean(axis=0)))
        return within_classes(at_least, SCORES, self._card.classes)

    def dirt_map(self, view: Picture) -> Floats:
        outputs = self._network(network_input(view, self._card.recipe))
        return as_square(outputs[_THRESHOLDS:] if self._marks_dirt else softmax(outputs, axis=1)[:, :2].sum(axis=1))


def score_of(at_least: Floats) -> int:
    return 1 + int((at_least > 0.5).sum())
