"""The grades of a capsule recording, as Table 1 of Nam et al. (2021) has them."""

from collections.abc import Sequence
from statistics import fmean

CUT_OFF = 2.95
_MOSTLY_HIDDEN = 2
"""The highest score that shows less than half of the mucosa."""


def hidden_shares(scores: Sequence[int]) -> list[float]:
    """The share of frames that are mostly hidden, for each third."""
    thirds = (scores[len(scores) * third // 3 : len(scores) * (third + 1) // 3] for third in range(3))
    return [fmean(score <= _MOSTLY_HIDDEN for score in third) for third in thirds]


def third_grade(hidden_share: float) -> int:
    return 1 + (hidden_share >= 0.05) + (hidden_share > 0.15) + (hidden_share > 0.25)


def overall_grade(third_grades: Sequence[int]) -> str:
    total = sum(third_grades)
    return "A" if total <= 5 else "B" if total <= 8 else "C"
