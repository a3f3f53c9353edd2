"""Ordered scales, learnt as one binary question for each threshold."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from analyzers.errors import ManifestError
from analyzers.models.folder import Weights
from analyzers.models.heads import ordered_probabilities, within_classes
from analyzers.training.folds import Rows
from analyzers.validation.metrics import Array
from analyzers.validation.questions import Question


class Scale:
    def __init__(self, rows: Rows, grades: Sequence[str], evenness: float = 0) -> None:
        """`evenness` runs from 0, where each picture counts alike, to 1, where each grade does."""
        self._rows, self._grades = rows, grades
        named = [[grades.index(grade) for grade in label.split("-")] for label in rows.label]
        self.classes = [grade for index, grade in enumerate(grades) if any(index in pair for pair in named)]
        """The grades that have examples."""
        thresholds = np.arange(1, len(grades))
        self.targets = np.array([np.mean(np.c_[pair] >= thresholds, axis=0) for pair in named], np.float32)
        """The targets, rows x thresholds. A label such as 1-2 counts half for each grade."""
        shares = per_class(self.targets)
        evening = shares @ np.maximum(rows.weight @ shares, 1) ** -evenness
        self.weight = rows.weight * evening / np.average(evening, weights=rows.weight)
        """The weight of each row. A calibration by the set's own mix would pull rare grades towards the common one."""
        if len(self.classes) < 2:
            raise ManifestError("training needs pictures of two grades or more")
        for index, grade in enumerate(grades):
            if len({fold for fold, pair in zip(rows.fold, named, strict=True) if index in pair}) == 1:
                raise ManifestError(f"the grade {grade} occurs in one fold only: add examples from another group")
        if len(set(rows.fold[~rows.stand_in])) < 2:
            raise ManifestError("pictures that are not stand-ins must occur in two folds or more")

    def calibrated(self, logits: Array) -> Array:
        """Each fold's probabilities, calibrated on the other folds."""
        return self._rows.cross_fit(lambda fitted, used: self.calibrated_on(logits, fitted)[used])

    def calibrated_on(self, logits: Array, among: Array) -> Array:
        slope, shift = self._platt_scaling(logits, among)
        return within_classes(ordered_probabilities(logits * slope + shift), self._grades, self.classes)

    def with_calibration(self, weights: Weights, logits: Array, among: Array | None = None) -> Weights:
        slope, shift = self._platt_scaling(logits, self._rows.all if among is None else among)
        return weights | {
            "head.weight": weights["head.weight"] * slope[:, None],
            "head.bias": weights["head.bias"] * slope + shift,
        }

    def question(self, name: str, at_least: Array) -> Question:
        truth = self.targets.sum(axis=1)
        definite = np.where(truth % 1 == 0, truth, -1).astype(int)
        predicted = (at_least > 0.5).sum(axis=1)
        return Question(name, self._grades, self._rows.examples, definite, predicted, per_class(at_least), ordered=True)

    def _platt_scaling(self, logits: Array, among: Array) -> tuple[Array, Array]:
        both_answers, weight, lines = np.repeat([1, 0], among.sum()), self.weight[among], []
        for logit, target in zip(logits[among].T, self.targets[among].T, strict=True):
            if target.min() == 1 or target.max() == 0:  # The grades on one side have no examples.
                lines.append((1, 0))
                continue
            shares = np.r_[weight * target, weight * (1 - target)]
            fit = LogisticRegression().fit(np.tile(logit, 2)[:, None], both_answers, shares)
            lines.append((fit.coef_[0, 0], fit.intercept_[0]))
        slope, shift = np.array(lines, np.float32).T
        return slope, shift


def per_class(at_least: Array) -> Array:
    return -np.diff(at_least, axis=1, prepend=1, append=0)
