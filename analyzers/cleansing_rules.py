"""From the scores of a capsule recording's frames to its two verdicts, as the paper's Table 1 has them."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

CUT_OFF = 2.95
_MOSTLY_HIDDEN = 2
"""Scores up to this show less than half of the mucosa."""


@dataclass(frozen=True)
class Verdicts:
    mean: float
    hidden_shares: tuple[float, ...]
    """For each third, the share of frames that are mostly hidden."""
    cut_off: float = CUT_OFF

    @classmethod
    def of(cls, scores: Sequence[int], cut_off: float = CUT_OFF) -> "Verdicts":
        thirds = (scores[len(scores) * third // 3 : len(scores) * (third + 1) // 3] for third in range(3))
        return cls(fmean(scores), tuple(fmean(score <= _MOSTLY_HIDDEN for score in third) for third in thirds), cut_off)

    @property
    def third_grades(self) -> list[int]:
        return [1 + (share >= 0.05) + (share > 0.15) + (share > 0.25) for share in self.hidden_shares]

    @property
    def overall_grade(self) -> str:
        total = sum(self.third_grades)
        return "A" if total <= 5 else "B" if total <= 8 else "C"

    @property
    def passes_cut_off(self) -> bool:
        return self.mean >= self.cut_off

    @property
    def adequate(self) -> bool | None:
        """None where the two verdicts disagree."""
        return self.passes_cut_off if self.passes_cut_off == (self.overall_grade != "C") else None
