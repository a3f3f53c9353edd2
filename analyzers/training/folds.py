"""Columns of a manifest as arrays, and the way every choice is kept out of the fold that it is scored on."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from analyzers.datasets.manifest import Example
from analyzers.errors import ManifestError
from analyzers.validation.metrics import Array, Scorecard

WITHOUT_SOURCES = "sources"
"""The name of the split that leaves out whole sources."""


class Rows:
    def __init__(self, examples: Sequence[Example], stand_ins_per_given: float = 0.52) -> None:
        self.examples = examples
        self.label = np.array([example.label for example in examples])
        self.fold = np.array([example.fold for example in examples])
        self.source = np.array([example.source for example in examples])
        self.stand_in = np.array([example.stand_in for example in examples], bool)
        self.group = np.array([example.group for example in examples])
        self.weight = self._weights(stand_ins_per_given)
        self.all = np.ones(len(examples), bool)
        self.scores = Scorecard([example.group for example in examples])

    def _weights(self, stand_ins_per_given: float) -> Array:
        """The weight of each row.

        Stand-ins must not outweigh the labels that were given, nor a large source of them drown a small one.
        """
        weight = np.ones(len(self.label))
        for _, members in self.sources(self.stand_in):
            weight[members] = members.sum() ** -0.5
        if self.stand_in.any():
            total = min(self.stand_in.sum(), stand_ins_per_given * (~self.stand_in).sum())
            weight[self.stand_in] *= total / weight[self.stand_in].sum()
        return weight

    def folds(self) -> Iterator[tuple[int, Array]]:
        for fold in np.unique(self.fold):
            yield int(fold), self.fold == fold

    def of_sources(self, names: Sequence[str]) -> Array:
        return np.isin(self.source, names)

    def splits(self, left_out: Sequence[str]) -> dict[str, Array]:
        """The rows that each model never sees: those of each fold, and then those of these sources."""
        folds = {f"fold {fold}": held_out for fold, held_out in self.folds()}
        return folds | ({WITHOUT_SOURCES: self.of_sources(left_out)} if left_out else {})

    def sources(self, among: Array) -> Iterator[tuple[str, Array]]:
        for source in np.unique(self.source[among]):
            yield str(source) or "no named source", among & (self.source == source)

    def all_and_untouched(self, among: Array) -> list[tuple[str, Array]]:
        """The sets of rows that are scored.

        Changes to a recipe are tried on the first two folds, so the rest are also scored alone.
        """
        return [("", among), (", without the first two folds", among & (self.fold > np.unique(self.fold)[1]))]

    def cross_fit(self, output_of: Callable[[Array, Array], Array]) -> Array:
        """Call `output_of(other folds, this fold)` for each fold, and return the outputs in row order."""
        outputs = np.concatenate([output_of(~held_out, held_out) for _, held_out in self.folds()])
        return outputs[np.argsort(np.argsort(self.fold, kind="stable"))]


def require_classes(labels: Array, folds: Array) -> None:
    if len(classes := sorted(set(map(str, labels)))) < 2:
        raise ManifestError(f"every row has the label {classes[0]!r}, and training needs two")
    for label in classes:
        if len(set(folds[labels == label])) < 2:
            raise ManifestError(f"the label {label!r} occurs in one fold only: add examples from another group")
