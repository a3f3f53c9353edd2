"""From the lesion model's logits to separate lesions."""

from dataclasses import dataclass

import cv2
import numpy as np
from einops import rearrange
from scipy.special import expit

from analyzers.media.frames import Mask
from analyzers.models.runtime import Floats
from analyzers.models.shapes import GRID, INPUT_SIDE

CELLS = 4
"""The model scores this many by this many cells in each patch."""
_SMALLEST = 0.001
"""The smallest lesion, as a share of the field of view."""


@dataclass(frozen=True)
class Outline:
    mask: Mask
    """The lesion, over the mucosa's square."""
    confidence: float


def outlines_in(logits: Floats, least_confidence: float = 0) -> list[Outline]:
    """The lesions, largest first."""
    cells = rearrange(logits, "(row column) (y x) -> (row y) (column x)", row=GRID, y=CELLS)
    probability = cv2.resize(expit(cells), (INPUT_SIDE, INPUT_SIDE), interpolation=cv2.INTER_CUBIC)
    found = (Outline(mask, float(probability[mask].mean())) for mask in parts_of(probability > 0.5))
    return [outline for outline in found if outline.confidence >= least_confidence and outline.mask.mean() >= _SMALLEST]


def parts_of(mask: Mask) -> list[Mask]:
    """The mask's parts, largest first, without specks."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    by_size = sorted(range(1, count), key=lambda label: -stats[label, cv2.CC_STAT_AREA])
    return [labels == label for label in by_size if stats[label, cv2.CC_STAT_AREA] >= 16]
