"""From the lesion model's logits to separate polyps."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from einops import rearrange
from scipy.special import expit, logit

from analyzers.media.frames import Mask
from analyzers.models.runtime import Floats
from analyzers.models.shapes import GRID, INPUT_SIDE

CELLS = 4
"""The model scores this many by this many cells in each patch."""
_SMALLEST = 0.001
"""The smallest lesion, as a share of the field of view."""
_MOST_ON_STOOL = 0.5
UNCALIBRATED = {"weight of mean": 1.0, "weight of peak": 0.0, "weight of area": 0.0, "bias": 0.0}
"""The settings that turn an outline's signs into its presence. These leave it at the mean probability."""


@dataclass(frozen=True)
class Outline:
    mask: Mask
    """The lesion, over the mucosa's square."""
    presence: float
    """The probability that it is a polyp."""
    signs: tuple[float, ...] = ()
    """Its mean and its peak as logits, and the logarithm of its area."""


def outlines_in(logits: Floats, settings: Mapping[str, float], stool: Floats | None = None) -> list[Outline]:
    """All that may be a polyp, largest first. `stool` gives the probability that each patch is hidden."""
    cells = rearrange(logits, "(row column) (y x) -> (row y) (column x)", row=GRID, y=CELLS)
    scores = cv2.resize(cells, (INPUT_SIDE, INPUT_SIDE), interpolation=cv2.INTER_CUBIC)
    probability = cv2.resize(expit(cells), (INPUT_SIDE, INPUT_SIDE), interpolation=cv2.INTER_CUBIC)
    *weights, bias = (settings.get(name, default) for name, default in UNCALIBRATED.items())
    outlines = []
    for mask in parts_of(probability > 0.5):
        if mask.mean() < _SMALLEST:
            break
        if stool is None or np.average(stool > 0.5, weights=by_patch(mask)) <= _MOST_ON_STOOL:
            mean = min(float(probability[mask].mean()), 0.999)
            signs = float(logit(mean)), float(scores[mask].max()), float(np.log(mask.mean()))
            outlines.append(Outline(mask, float(expit(np.dot(weights, signs) + bias)), signs))
    return outlines


def by_patch(mask: Mask) -> Floats:
    """The share of each patch that the mask covers."""
    return np.asarray(mask.reshape(GRID, -1, GRID, len(mask) // GRID).mean(axis=(1, 3)).ravel(), np.float32)


def parts_of(mask: Mask) -> list[Mask]:
    """The mask's parts, largest first, without specks."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    by_size = sorted(range(1, count), key=lambda label: -stats[label, cv2.CC_STAT_AREA])
    return [labels == label for label in by_size if stats[label, cv2.CC_STAT_AREA] >= 16]
