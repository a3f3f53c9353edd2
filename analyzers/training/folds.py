"""Columns of a manifest as arrays, and the way every choice is kept out of the fold that it is scored on."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from analyzers.training.manifest import Example
from analyzers.training.metrics import Array, Scorecard


class Rows:
    def __init__(self, examples: Sequence[Example]) -> None:
        self.label = np.array([example.label for example in examples])
        self.fold = np.array([example.fold for example in examples])
        self.source = np.array([example.source for example in examples])
        self.stand_in = np.array([example.stand_in for example in examples], bool)
        self.all = np.ones(len(examples), bool)
        self.scores = Scorecard([example.group for example in examples])

    def folds(self) -> Iterator[tuple[int, Array]]:
        for fold in np.unique(self.fold):
            yield int(fold), self.fold == fold

    def sources(self, among: Array) -> Iterator[tuple[str, Array]]:
        for source in np.unique(self.source[among]):
            yield str(source) or "no named source", among & (self.source == source)

    def cross_fit(self, output_of: Callable[[Array, Array], Array]) -> Array:
        """Call `output_of(other folds, this fold)` for each fold, and return the outputs in row order."""
        outputs = np.concatenate([output_of(~held_out, held_out) for _, held_out in self.folds()])
        return outputs[np.argsort(np.argsort(self.fold, kind="stable"))]
