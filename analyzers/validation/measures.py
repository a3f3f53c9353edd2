"""The figures of one question."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import binomtest

from analyzers.models.card import Figure
from analyzers.utilities.intervals import wilson
from analyzers.validation.metrics import Array, Scorecard, auroc, calibration_error, kappa, quadratic_kappa
from analyzers.validation.questions import Question

_MOST_SITES, _WORST_ERRORS = 30, 12


class _Shares(Scorecard):
    def __init__(self, groups: Sequence[str]) -> None:
        super().__init__(groups)
        self._are_independent = len(set(groups)) == len(groups)

    def add_share(self, name: str, hits: Array, rows: Array) -> None:
        """Add a share with its interval.

        Wilson's interval assumes independent cases. A bootstrap gives none where all cases agree.
        """
        if not (count := int(rows.sum())):
            return
        share, groups = float(hits[rows].mean()), len(set(self._groups[rows]))
        if self._are_independent or share in (0, 1) or groups == 1:
            low, high = wilson(round(share * groups), groups)
            self.figures[name] = Figure(value=round(share, 4), low=round(low, 4), high=round(high, 4), count=count)
        else:
            self.add_mean(name, hits, rows)


def measures_of(question: Question) -> dict[str, Any]:
    """The question's figures. Accuracy and all that follows it are over the cases that the model assessed."""
    assessed, size = question.predicted >= 0, len(question.classes)
    confusion = np.zeros((size, size + 1), int)
    np.add.at(confusion, (question.truth, question.predicted), 1)
    return {
        "name": question.name,
        "cases": len(question.truth),
        "groups": len({example.group for example in question.examples}),
        "classes": list(question.classes),
        "figures": _overall(question, np.ones_like(assessed)),
        "confusion": confusion.tolist(),
        "splits": {
            name: _split(question, truth, said, score, assessed) for name, truth, said, score in question.splits()
        },
        "sites": {site: _overall(question, members) for site, members in _sites(question)},
        "mcnemar": _mcnemar(question),
    }


def worst_errors(question: Question) -> list[int]:
    """The furthest from the label, and among those the most confident."""
    wrong = np.flatnonzero((question.predicted >= 0) & (question.predicted != question.truth))
    distance = np.abs(question.predicted - question.truth) * question.ordered
    return sorted(wrong.tolist(), key=lambda row: (-distance[row], question.probabilities[row, question.truth[row]]))[
        :_WORST_ERRORS
    ]


def _card(question: Question) -> _Shares:
    return _Shares([example.group for example in question.examples])


def _overall(question: Question, among: Array) -> dict[str, Figure]:
    scores, assessed = _card(question), among & (question.predicted >= 0)
    scores.add_share("Not assessed", question.predicted < 0, among)
    scores.add_share("Accuracy", question.predicted == question.truth, assessed)
    scores.add("Kappa", kappa, question.truth, question.predicted, assessed)
    if question.ordered:
        scores.add("Quadratic kappa", quadratic_kappa, question.truth, question.predicted, assessed)
    return scores.figures


def _split(question: Question, truth: Array, said: Array, score: Array, assessed: Array) -> dict[str, Figure]:
    scores = _card(question)
    scores.add("AUROC", auroc, truth, score, assessed)
    shares = {"Sensitivity": truth, "Specificity": ~truth, "PPV": said, "NPV": ~said}
    for name, among in shares.items():
        scores.add_share(name, truth == said, assessed & among)
    if question.is_probability:
        scores.add("Calibration error", calibration_error, truth, np.clip(score, 0, 1), assessed)
    return scores.figures


def _sites(question: Question) -> list[tuple[str, Array]]:
    """The rows of each site, by the column site or source, or else by group where groups are few enough to be sites."""
    sites = np.array([example.source for example in question.examples])
    if not any(sites):
        sites = np.array([example.cells.get("group", "") for example in question.examples])
    names = sorted(set(map(str, sites)))
    return [(name or "not named", sites == name) for name in names] if 1 < len(names) <= _MOST_SITES else []


def _mcnemar(question: Question) -> dict[str, Any] | None:
    """McNemar's exact test, over the cases that both answered."""
    if question.rival is None:
        return None
    name, theirs = question.rival
    both = (question.predicted >= 0) & (theirs >= 0)
    we_are_right, they_are_right = both & (question.predicted == question.truth), both & (theirs == question.truth)
    only_we, only_they = int((we_are_right & ~they_are_right).sum()), int((they_are_right & ~we_are_right).sum())
    return {
        "against": name,
        "cases": int(both.sum()),
        "only_this_model_right": only_we,
        "only_the_other_right": only_they,
        "p": float(binomtest(only_we, only_we + only_they).pvalue) if only_we + only_they else 1.0,
    }
