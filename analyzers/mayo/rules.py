"""From the grades of frames to the grade of an area. Pure arithmetic on P(>= 1), P(>= 2) and P(>= 3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from analyzers.findings import RUN_LENGTH
from analyzers.utilities.discount import discounted
from analyzers.utilities.ordinal import grade_probabilities

CONFIDENT = 0.6
"""The least probability of a confident still.

A still is confident when it is at least this likely to be as bad as its grade.
"""
_WITHIN_ONE_GRADE = 0.75


@dataclass(frozen=True)
class Severity:
    at_least: tuple[float, ...]
    frames: tuple[int, ...] = ()
    """Positions of the frames behind it, in the caller's list."""

    @property
    def grade(self) -> int:
        """The median of the distribution, which errs by fewer grades than its mode."""
        return sum(probability > 0.5 for probability in self.at_least)

    @property
    def sure_grade(self) -> int:
        return sum(probability >= CONFIDENT for probability in self.at_least)

    @property
    def expected(self) -> float:
        return sum(self.at_least)

    @property
    def probabilities(self) -> list[float]:
        return grade_probabilities(self.at_least)

    @property
    def is_scattered(self) -> bool:
        """Whether even a grade either way would be a guess."""
        return sum(self.probabilities[max(0, self.grade - 1) : self.grade + 2]) < _WITHIN_ONE_GRADE


def worst(severities: Sequence[Severity]) -> Severity:
    return max(severities, key=lambda severity: (severity.grade, not severity.is_scattered, severity.expected))


def worst_run(windows: Sequence[Severity]) -> Severity:
    """The worst three windows in a row, or all if fewer. The median, so that one odd frame decides nothing."""
    runs = [windows[start : start + RUN_LENGTH] for start in range(max(1, len(windows) - RUN_LENGTH + 1))]
    return worst(
        [
            Severity(
                tuple(median(column) for column in zip(*(window.at_least for window in run), strict=True)),
                tuple(frame for window in run for frame in window.frames),
            )
            for run in runs
        ]
    )


def worst_confident(stills: Sequence[Severity]) -> Severity:
    """The worst confident still. A doubtful still decides only if it is surely worse than every confident one.

    A healthy colon gives an odd still now and then, so the fewer of them look inflamed, the surer those must be.
    """
    stills_to_an_alarm = len(stills) / max(1, sum(still.grade > 0 for still in stills))
    kept = [still for still in stills if not still.grade or discounted(still.at_least[0], stills_to_an_alarm, 1) >= 0.5]
    return max(kept, key=lambda one: (one.sure_grade, one.sure_grade == one.grade, not one.is_scattered, one.expected))
