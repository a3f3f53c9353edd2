"""A model's answers beside the labels, whatever the task."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from analyzers.datasets.manifest import Example
from analyzers.validation.metrics import Array


@dataclass(frozen=True)
class Question:
    name: str
    classes: Sequence[str]
    examples: Sequence[Example]
    truth: Array
    """The index of a class, or -1 where the label lies between two."""
    predicted: Array
    """The index of the answer, or -1 where the model gave no answer."""
    probabilities: Array
    """The probabilities, rows x classes."""
    ordered: bool = False
    is_probability: bool = True
    """Whether the numbers are probabilities, or only rank."""
    least_votes: float | None = None
    """The share of a case's pictures that must say yes, where that decides and not their mean probability."""
    rival: tuple[str, Array] | None = None
    """The name and the answers of a second model or a reader."""

    @classmethod
    def yes_or_no(
        cls,
        name: str,
        examples: Sequence[Example],
        truth: Array,
        said: Array,
        score: Array,
        *,
        is_probability: bool = True,
    ) -> "Question":
        both = np.c_[1 - score, score]
        return cls(name, ("no", "yes"), examples, truth.astype(int), said.astype(int), both, False, is_probability)

    def counted(self) -> "Question":
        """The question without assumed labels and those between two grades."""
        kept = np.flatnonzero((self.truth >= 0) & ~np.array([example.stand_in for example in self.examples], bool))
        rival = self.rival and (self.rival[0], self.rival[1][kept])
        return replace(self._of(kept), rival=rival)

    def by_picture_and_case(self) -> list["Question"]:
        """The question by picture and, where pictures inherited their label, also by labelled case."""
        _, first, case = np.unique([example.case for example in self.examples], return_index=True, return_inverse=True)
        if len(first) == len(case):
            return [self]
        shares = np.eye(len(self.classes))[self.predicted] if self.least_votes else self.probabilities
        means = np.array([np.bincount(case, column) for column in shares.T]).T / np.bincount(case)[:, None]
        if self.least_votes:
            predicted = (means[:, 1] >= self.least_votes).astype(int)
        else:
            predicted = (means.cumsum(axis=1) < 0.5).sum(axis=1) if self.ordered else means.argmax(axis=1)
        cases = replace(self._of(first), predicted=predicted, probabilities=means, is_probability=not self.least_votes)
        return [replace(cases, name=f"{self.name}, by case"), replace(self, name=f"{self.name}, by picture")]

    def splits(self) -> list[tuple[str, Array, Array, Array]]:
        """Each yes-or-no question within this one: its name, the truth, the answers and the scores."""
        indices = range(1 if self.ordered or len(self.classes) == 2 else 0, len(self.classes))
        if self.ordered:
            return [
                (
                    f"{self.classes[n]} or more",
                    self.truth >= n,
                    self.predicted >= n,
                    self.probabilities[:, n:].sum(axis=1),
                )
                for n in indices
            ]
        return [(self.classes[n], self.truth == n, self.predicted == n, self.probabilities[:, n]) for n in indices]

    def _of(self, rows: Array) -> "Question":
        return replace(
            self,
            examples=[self.examples[row] for row in rows],
            truth=self.truth[rows],
            predicted=self.predicted[rows],
            probabilities=self.probabilities[rows],
        )
