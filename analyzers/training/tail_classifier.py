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
from analyzers.training.features import Views, Workspace
from analyzers.training.folds import Rows
from analyzers.training.tuning import Batch, tune_tail
from analyzers.utilities.parallel import in_parallel
from analyzers.validation.metrics import Array

_EPOCHS, _BATCH, _RATE = 4, 16, 4.5e-5
_PLAIN_SHARE = 0.35
"""The rest of the steps see a picture as another camera might have taken it."""
_LEAST_STEPS = 20


@dataclass(frozen=True)
class TailTask:
    rows: Rows
    views: Sequence[Views]
    mirrored: Sequence[Views]
    targets: Array
    loss: Callable[[Tensor, Tensor], Tensor]

    def cross_validate(self, workspace: Workspace) -> tuple[Array, list[Weights]]:
        """Logits out of fold, through the runtime that serves patients, and the fold models."""
        fold_models = []

        def logits_of(training: Array, held_out: Array) -> Array:
            stage = f"Training without fold {self.rows.fold[held_out][0]}"
            fold_models.append(workspace.resumable(stage, partial(self._tune, training, stage, workspace)))
            score = compile_patch_scorer(fold_models[-1])

            def logits(row: int) -> Array:
                return np.asarray(np.mean([score(self.views[row][0]), score(self.mirrored[row][0])], axis=(0, 1)))

            return np.array(list(in_parallel(logits, np.flatnonzero(held_out).tolist())))

        return self.rows.cross_fit(logits_of), fold_models

    def _tune(self, among: Array, stage: str, workspace: Workspace, random: Generator) -> Weights:
        given, stand_ins = np.flatnonzero(among & ~self.rows.stand_in), np.flatnonzero(among & self.rows.stand_in)
        weight = self.rows.weight[stand_ins]
        drawn = round(weight.sum())
        steps_per_epoch = max(1, (len(given) + drawn) // _BATCH)

        def tokens_of(row: int) -> Array:
            views, draw = self.views[row], random.random()
            if draw < _PLAIN_SHARE:
                return (views if draw < _PLAIN_SHARE / 2 else self.mirrored[row])[0]
            return views[int(random.integers(1, len(views)))]

        def batches() -> Iterator[Batch]:
            while True:
                some = random.choice(stand_ins, drawn, p=weight / weight.sum()) if drawn else stand_ins[:0]
                epoch = random.permutation(np.concatenate([given, some]))
                for batch in np.array_split(epoch[: steps_per_epoch * _BATCH], steps_per_epoch):
                    yield torch.tensor(np.array([tokens_of(row) for row in batch])), torch.tensor(self.targets[batch])

        def loss_of(patch_logits: Tensor, wanted: Tensor) -> Tensor:
            return self.loss(patch_logits.mean(dim=1), wanted)

        steps = max(_LEAST_STEPS, _EPOCHS * steps_per_epoch)
        return tune_tail(self.targets.shape[1], _RATE, batches(), steps, loss_of, stage, workspace.progress)
