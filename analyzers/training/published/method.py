"""A published method as its parts, and the one way that all of them are cross-validated."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import nn
from torch.optim.swa_utils import update_bn

from analyzers.errors import ManifestError
from analyzers.media.frames import Picture
from analyzers.models.folder import Weights
from analyzers.models.networks import with_weights
from analyzers.training.features import Workspace
from analyzers.training.tuning import DEVICE, Batch, Loss, descend, outputs_of, weights_of
from analyzers.validation.metrics import Array

_LEAST_STEPS_AN_EPOCH, _LEAST_BATCH = 40, 8
"""The limits to which a paper's batch shrinks where there is less data than it had."""


@dataclass(frozen=True)
class Pictures:
    load: Callable[[int], Picture]
    targets: Array
    """The targets, rows x outputs."""
    fold: Array
    trains: Array
    """Which rows train. The others are only scored."""


Draw = tuple[Callable[[], Picture], Array]


class Sampler(Protocol):
    def __call__(self, pictures: Pictures, rows: Array, random: Generator) -> Sequence[Draw]:
        """Give one epoch from these rows."""


@dataclass(frozen=True)
class Phase:
    epochs: int
    optimizer: Callable[[Any], torch.optim.Optimizer]
    """The optimizer for the network. What it leaves out is frozen."""
    decay: float = 1
    """The decay of the learning rate, each epoch."""


@dataclass(frozen=True)
class Method:
    network: Callable[[], nn.Module]
    transform: Callable[[Picture, Generator], Picture]
    sampler: Sampler
    loss: Loss
    """The loss of a batch's logits and targets."""
    phases: Sequence[Phase]
    batch: int
    patience: int
    merit: Callable[[Array, Array], float] | None = None
    """The merit of the tuning fold's targets and logits. Without it, the loss decides."""

    def fold_models(
        self, pictures: Pictures, name: str, workspace: Workspace
    ) -> Iterator[tuple[Array, nn.Module, Weights]]:
        """Each fold with a network that has not seen it. The next fold decides when to stop, and the rest train."""
        folds = np.unique(pictures.fold[pictures.trains])
        if len(folds) < 3:
            raise ManifestError(f"{name} needs labelled pictures in 3 folds: to train, to tune and to test")
        for fold, tuning_fold in zip(folds, np.roll(folds, -1), strict=True):
            tuning = np.flatnonzero(pictures.trains & (pictures.fold == tuning_fold))
            training = np.flatnonzero(pictures.trains & ~np.isin(pictures.fold, [fold, tuning_fold]))
            stage = f"Training {name} without fold {fold}"
            weights = workspace.resumable(stage, partial(self._train, pictures, training, tuning, stage, workspace))
            state = {key: array for key, array in weights.items() if key != "merit"}
            yield pictures.fold == fold, with_weights(self.network(), state).to(DEVICE).eval(), weights

    def cross_validate(self, pictures: Pictures, name: str, workspace: Workspace) -> tuple[Array, Weights]:
        """The logits out of fold, as rows x cells x logits, and the weights to ship."""
        found: dict[int, Array] = {}
        candidates = []
        for held_out, network, weights in self.fold_models(pictures, name, workspace):
            rows = np.flatnonzero(held_out).tolist()
            found.update(zip(rows, cells_of(network, map(pictures.load, rows)), strict=True))
            candidates.append(weights)
        if len(found) < len(pictures.fold):
            raise ManifestError(f"{name} needs labelled pictures in every fold")
        return np.array([found[row] for row in range(len(found))]), best_of(candidates)

    def _train(
        self, pictures: Pictures, training: Array, tuning: Array, stage: str, workspace: Workspace, random: Generator
    ) -> Weights:
        network, file, seed = self.network().to(DEVICE), workspace.checkpoint(stage, ".pt"), int(random.integers(2**31))
        epochs = [(phase, epoch) for phase in self.phases for epoch in range(phase.epochs)]
        state: dict[str, Any] = {"done": 0, "merit": -float("inf"), "best_at": 0}
        if file.exists():
            state = torch.load(file, DEVICE, weights_only=True)
        for done, (phase, epoch) in list(enumerate(epochs))[state["done"] :]:
            if done - state["best_at"] >= self.patience and phase is self.phases[-1] and epoch:
                break
            optimizer = self._optimizer(network, phase, epoch, state)
            random = np.random.default_rng([seed, done])
            draws = self.sampler(pictures, training, random)
            size = min(self.batch, max(_LEAST_BATCH, len(draws) // _LEAST_STEPS_AN_EPOCH))
            batches = np.array_split(random.permutation(len(draws)), max(1, len(draws) // size))
            for step in descend(
                network, optimizer, (self._batch(draws, rows, random) for rows in batches), self._mean_loss
            ):
                workspace.progress(stage, (done + step / len(batches)) / len(epochs))
            # In a short epoch, batch normalization's running statistics lag far behind the weights.
            update_bn(
                (self._batch(draws, rows, random)[0].float() for rows in batches[:6]), network, torch.device(DEVICE)
            )
            logits = cells_of(network, map(pictures.load, tuning.tolist())).mean(axis=1)
            if (merit := self._merit(pictures.targets[tuning], logits)) >= state["merit"]:
                state |= {"merit": merit, "best_at": done + 1, "best": copy.deepcopy(network.state_dict())}
            state |= {"done": done + 1, "network": network.state_dict(), "optimizer": optimizer.state_dict()}
            torch.save(state, unfinished := file.with_suffix(".partial"))
            unfinished.replace(file)
        if "best" not in state:
            raise ManifestError(f"{stage} diverged: try another --seed")
        network.load_state_dict(state["best"])
        return weights_of(network) | {"merit": np.array(state["merit"])}

    def _optimizer(self, network: nn.Module, phase: Phase, epoch: int, state: dict[str, Any]) -> torch.optim.Optimizer:
        """The optimizer.

        Every epoch starts from the checkpoint, so that a resumed run is the same as one that was never stopped.
        """
        if "network" in state:
            network.load_state_dict(state["network"])
        optimizer = phase.optimizer(network)
        if epoch:
            optimizer.load_state_dict(state["optimizer"])
        network.requires_grad_(False)
        for group in optimizer.param_groups:
            group["lr"] *= phase.decay if epoch else 1
            for parameter in group["params"]:
                parameter.requires_grad_(True)
        return optimizer

    def _batch(self, draws: Sequence[Draw], rows: Array, random: Generator) -> Batch:
        inputs = np.array([self.transform(draws[row][0](), random) for row in rows])
        return torch.tensor(inputs), torch.tensor(np.array([draws[row][1] for row in rows], np.float32))

    def _mean_loss(self, cells: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        return self.loss(cells.mean(dim=1), targets)

    def _merit(self, targets: Array, logits: Array) -> float:
        if self.merit and not np.isnan(merit := self.merit(targets, logits)):
            return float(merit)
        return -float(self.loss(torch.tensor(logits), torch.tensor(targets, dtype=torch.float32)))


def cells_of(network: nn.Module, pictures: Iterable[Picture]) -> Array:
    found, remaining = [], iter(pictures)
    with torch.inference_mode():
        while batch := list(islice(remaining, 32)):
            found.append(outputs_of(network, torch.tensor(np.array(batch))).cpu().numpy())
    return np.concatenate(found)


def best_of(candidates: Sequence[Weights]) -> Weights:
    """The best network by its tuning fold. Networks with batch normalization cannot be averaged."""
    best = max(candidates, key=lambda weights: float(weights["merit"]))
    return {name: array for name, array in best.items() if name != "merit"}


def every_row(pictures: Pictures, rows: Array, random: Generator) -> list[Draw]:
    return [(partial(pictures.load, row), pictures.targets[row]) for row in rows.tolist()]


def undersampled(pictures: Pictures, rows: Array, random: Generator) -> list[Draw]:
    """Rows with as many of the commoner answer as of the rarer."""
    sides = [rows[pictures.targets[rows, 0] == answer] for answer in (0, 1)]
    count = max(1, min(map(len, sides)))
    return every_row(pictures, np.concatenate([random.permutation(side)[:count] for side in sides]), random)
