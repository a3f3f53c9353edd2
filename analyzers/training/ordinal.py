"""Ordered scales, learnt as one binary question for each threshold."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from analyzers.errors import ManifestError
from analyzers.models.folder import Weights
from analyzers.models.heads import ordered_probabilities
from analyzers.training.folds import Rows
from analyzers.training.metrics import Array


def targets_of(rows: Rows, thresholds: Sequence[int]) -> Array:
    """Rows x thresholds. A label such as 1-2 counts half for each grade."""
    grades = [np.array(label.split("-"), int) for label in rows.label]
    targets = np.array([[np.mean(grade >= threshold) for threshold in thresholds] for grade in grades], np.float32)
    for threshold, column in zip(thresholds, targets.T, strict=True):
        for side, members in (("below", column < 1), ("of at least", column > 0)):
            if len(set(rows.fold[members])) < 2:
                raise ManifestError(
                    f"the full scale needs pictures with a grade {side} {threshold} in two folds or more"
                )
    if len(set(rows.fold[~rows.stand_in])) < 2:
        raise ManifestError("pictures that are not stand-ins must occur in two folds or more")
    return targets


def calibrated(rows: Rows, logits: Array, targets: Array) -> Array:
    """Each fold's probabilities, calibrated on the other folds."""

    def of_fold(fitted: Array, used: Array) -> Array:
        slope, shift = _platt_scaling(logits[fitted], targets[fitted], rows.weight[fitted])
        return ordered_probabilities(logits[used] * slope + shift)

    return rows.cross_fit(of_fold)


def with_calibration(weights: Weights, rows: Rows, logits: Array, targets: Array) -> Weights:
    slope, shift = _platt_scaling(logits, targets, rows.weight)
    return weights | {
        "head.weight": weights["head.weight"] * slope[:, None],
        "head.bias": weights["head.bias"] * slope + shift,
    }


def _platt_scaling(logits: Array, targets: Array, weight: Array) -> tuple[Array, Array]:
    both_answers = np.repeat([1, 0], len(logits))
    fits = [
        LogisticRegression().fit(
            np.tile(logit, 2)[:, None], both_answers, np.r_[weight * target, weight * (1 - target)]
        )
        for logit, target in zip(logits.T, targets.T, strict=True)
    ]
    slope, shift = np.array([(fit.coef_[0, 0], fit.intercept_[0]) for fit in fits], np.float32).T
    return slope, shift
