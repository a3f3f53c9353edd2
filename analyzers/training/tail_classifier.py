"""Cross-validate a tuned tail that gives one answer for a whole picture."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from analyzers.models.folder import Weights
from analyzers.models.heads import compile_patch_scorer
from analyzers.models.shapes import GRID
from analyzers.training.features import Workspace
from analyzers.training.folds import Rows
from analyzers.training.tuning import Batch, tune_tail
from analyzers.training.views import View, some_patches
from analyzers.utilities.parallel import in_parallel
from analyzers.validation.metrics import Array

_BATCH = 16
_PLAIN_SHARE = 0.35
"""The rest of the steps see a picture as another camera might have taken it."""
_LEAST_STEPS = 20


@dataclass(frozen=True)
class TailTask:
    rows: Rows
    plain: Sequence[Sequence[View]]
    """Each row's views as they are served, whose logits are averaged."""
    varied: Sequence[Sequence[View]]
    targets: Array
    loss: Callable[[Tensor, Tensor], Tensor]
    epochs: int = 4
    rate: float = 4.5e-5
    patches: int = GRID**2
    """The patches that a step sees of each picture. Fewer train faster, and keep the model from resting on one."""

    def cross_validate(self, workspace: Workspace) -> tuple[Array, list[Weights]]:
        """Logits out of fold, and the fold models."""
        fold_models = []

        def logits_of(_: Array, held_out: Array) -> Array:
            logits, weights = self.without(f"fold {self.rows.fold[held_out][0]}", held_out, workspace)
            fold_models.append(weights)
            return logits

        return self.rows.cross_fit(logits_of), fold_models

    def without(self, name: str, held_out: Array, workspace: Workspace) -> tuple[Array, Weights]:
        """The logits of these rows, through the runtime that serves patients, and the model that never saw them."""
        stage = f"Training without {name}"
        weights = workspace.resumable(stage, partial(self._tune, ~held_out, stage, workspace))
        score = compile_patch_scorer(weights)

        def logits(row: int) -> Array:
            return np.asarray(np.mean([score(view.tokens) for view in self.plain[row]], axis=(0, 1)))

        return np.array(list(in_parallel(logits, np.flatnonzero(held_out).tolist()))), weights

    def _tune(self, among: Array, stage: str, workspace: Workspace, random: Generator) -> Weights:
        given, stand_ins = np.flatnonzero(among & ~self.rows.stand_in), np.flatnonzero(among & self.rows.stand_in)
        weight = self.rows.weight[stand_ins]
        drawn = round(weight.sum())
        steps_per_epoch = max(1, (len(given) + drawn) // _BATCH)

        def tokens_of(row: int) -> Array:
            views = self.plain[row] if random.random() < _PLAIN_SHARE else self.varied[row]
            return views[int(random.integers(len(views)))].tokens[some_patches(self.patches, random)]

        def batches() -> Iterator[Batch]:
            while True:
                some = random.choice(stand_ins, drawn, p=weight / weight.sum()) if drawn else stand_ins[:0]
                epoch = random.permutation(np.concatenate([given, some]))
                for batch in np.array_split(epoch[: steps_per_epoch * _BATCH], steps_per_epoch):
                    yield torch.tensor(np.array([tokens_of(row) for row in batch])), torch.tensor(self.targets[batch])

        def loss_of(patch_logits: Tensor, wanted: Tensor) -> Tensor:
            return self.loss(patch_logits.mean(dim=1), wanted)

        steps = max(_LEAST_STEPS, self.epochs * steps_per_epoch)
        return tune_tail(self.targets.shape[1], self.rate, batches(), steps, loss_of, stage, workspace.progress)
