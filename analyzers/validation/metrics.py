"""Figures with intervals."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.metrics import cohen_kappa_score

from analyzers.models.card import Figure

Array = NDArray[Any]
Metric = Callable[[Array, Array], float]
_RESAMPLES = 300


def auroc(truth: Array, score: Array) -> float:
    """The area under the ROC curve, from ranks, which spares a bootstrap scikit-learn's checks of its input."""
    positives, negatives = int(truth.sum()), int(len(truth) - truth.sum())
    if not positives or not negatives:
        return np.nan
    return float((rankdata(score)[truth > 0].mean() - (positives + 1) / 2) / negatives)


def accuracy(truth: Array, predicted: Array) -> float:
    return float(np.mean(truth == predicted))


def kappa(truth: Array, predicted: Array, weights: str | None = None) -> float:
    if len(set(truth) | set(predicted)) < 2:
        return np.nan
    return float(
        cohen_kappa_score(truth, predicted, weights=weights, labels=np.arange(1 + max(truth.max(), predicted.max())))
    )


def quadratic_kappa(truth: Array, predicted: Array) -> float:
    return kappa(truth, predicted, "quadratic")


def calibration_error(truth: Array, probability: Array) -> float:
    """The gap between stated and observed frequency, averaged over ten bins."""
    gaps = np.bincount(np.minimum(probability * 10, 9).astype(int), weights=truth - probability)
    return float(np.abs(gaps).sum() / len(truth))


class Scorecard:
    """The figures over one list of examples. A figure that its rows cannot give is left out."""

    def __init__(self, groups: Sequence[str]) -> None:
        self._groups = np.array(groups)
        self.figures: dict[str, Figure] = {}

    def add(self, name: str, metric: Metric, truth: Array, output: Array, rows: Array) -> None:
        truth, output, groups = truth[rows], output[rows], self._groups[rows]
        if not len(truth) or np.isnan(value := metric(truth, output)):
            return
        members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
        random = np.random.default_rng(0)
        draws = random.integers(len(members), size=(_RESAMPLES, len(members)))
        samples = (np.concatenate([members[index] for index in draw]) for draw in draws)
        low, high = np.nanpercentile([metric(truth[sample], output[sample]) for sample in samples], [2.5, 97.5])
        self.figures[name] = Figure(value=round(value, 4), low=round(low, 4), high=round(high, 4), count=len(truth))

    def add_mean(self, name: str, values: Array, rows: Array) -> None:
        self.add(name, lambda _, output: float(output.mean()), values, values, rows)
