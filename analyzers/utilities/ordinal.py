"""Probabilities on an ordered scale."""

from collections.abc import Sequence
from itertools import pairwise


def grade_probabilities(at_least: Sequence[float]) -> list[float]:
    """The probability of each grade, from those of reaching each grade above the lowest."""
    return [this - higher for this, higher in pairwise([1.0, *at_least, 0.0])]
