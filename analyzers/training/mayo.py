"""The Mayo recipe: tune the encoder's last blocks on cached tokens, with one binary loss a threshold."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from analyzers.errors import ManifestError
from analyzers.mayo import mirror
from analyzers.mayo_rules import Severity
from analyzers.media.frames import Mask
from analyzers.media.mucosa import Mucosa
from analyzers.models.encoder import Encoding
from analyzers.models.folder import Weights
from analyzers.models.heads import compile_patch_scorer, ordered_probabilities
from analyzers.models.runtime import Floats
from analyzers.models.shapes import TOKENS
from analyzers.training.augment import as_another_camera
from analyzers.training.features import Views, Workspace
from analyzers.training.folds import Rows
from analyzers.training.manifest import Example
from analyzers.training.metrics import Array, accuracy, auroc, calibration_error, quadratic_kappa
from analyzers.training.recipe import Recipe, Trained
from analyzers.training.tuning import Batch, averaged, tune_tail

_VIEWS, _STAND_IN_VIEWS = 8, 4
_RUNS, _EPOCHS, _BATCH, _RATE, _MIXUP = 2, 7, 16, 1.5e-4, 0.3
_PATCHES_SEEN = 128
"""Half of a picture's patches at each step: twice as fast, and a guard against memorizing."""
_STAND_INS_PER_GRADED = 0.42
_THRESHOLDS = (1, 2, 3)


def train_mayo(examples: list[Example], workspace: Workspace) -> Trained:
    examples = sorted(examples, key=lambda example: example.stand_in)
    rows, random = Rows(examples), np.random.default_rng(workspace.seed)
    targets = np.array([_targets(example.label) for example in examples], np.float32)
    _require_both_sides(rows, targets)
    views = [
        view
        for stand_in, count in ((False, _VIEWS), (True, _STAND_IN_VIEWS))
        for view in workspace.features(
            [example for example in examples if example.stand_in == stand_in], f"mayo-{count}", partial(_views, count)
        )
    ]

    mirrored = workspace.features(examples, "mayo-mirrored", _mirrored_view)
    fold_models = []

    def logits_of(training: Array, held_out: Array) -> Array:
        stage = f"Training without fold {rows.fold[held_out][0]}"
        runs = [_tune(views, targets, rows, training, random, f"{stage}, run {n + 1}", workspace) for n in range(_RUNS)]
        fold_models.append(averaged(runs))
        score = compile_patch_scorer(fold_models[-1])
        both = ((score(views[row][0]), score(mirrored[row][0])) for row in np.flatnonzero(held_out))
        return np.array([np.mean(logits, axis=(0, 1)) for logits in both])

    def calibrated(fitted: Array, used: Array) -> Array:
        slope, shift = _calibration(logits[fitted], targets[fitted])
        return ordered_probabilities(logits[used] * slope + shift)

    logits = rows.cross_fit(logits_of)
    _score(rows, targets, rows.cross_fit(calibrated))
    weights = averaged(fold_models)
    slope, shift = _calibration(logits, targets)
    weights["head.weight"] = weights["head.weight"] * slope[:, None]
    weights["head.bias"] = weights["head.bias"] * slope + shift
    return Trained(["0", "1", "2", "3"], weights, rows.scores.figures)


def _targets(label: str) -> list[float]:
    """A label such as 1-2 counts half for each grade."""
    return [float(np.mean([int(grade) >= threshold for grade in label.split("-")])) for threshold in _THRESHOLDS]


def _require_both_sides(rows: Rows, targets: Array) -> None:
    for threshold, column in zip(_THRESHOLDS, targets.T, strict=True):
        for side, members in (("below", column < 1), ("of at least", column > 0)):
            if len(set(rows.fold[members])) < 2:
                raise ManifestError(
                    f"the full scale needs pictures with a grade {side} {threshold} in two folds or more"
                )
    if len(set(rows.fold[~rows.stand_in])) < 2:
        raise ManifestError("graded pictures that are not stand-ins must occur in two folds or more")


def _views(count: int, mucosa: Mucosa, lesion: Mask | None, random: Generator) -> Iterator[Floats]:
    yield Encoding(mucosa.model_input()).shared
    for view in range(1, count):
        # Half of the views hide the polyp of a stand-in, so that a healthy colon without one is grade 0 too.
        yield Encoding(as_another_camera(mucosa, lesion, random, softest=1.2, hide_lesion=view % 2 == 1)[0]).shared


def _mirrored_view(mucosa: Mucosa, lesion: Mask | None, random: Generator) -> Iterator[Floats]:
    yield Encoding(mirror(mucosa.model_input())).shared


def _tune(
    views: Sequence[Views],
    targets: Array,
    rows: Rows,
    among: Array,
    random: Generator,
    stage: str,
    workspace: Workspace,
) -> Weights:
    graded, stand_ins = np.flatnonzero(among & ~rows.stand_in), np.flatnonzero(among & rows.stand_in)
    drawn = min(len(stand_ins), round(_STAND_INS_PER_GRADED * len(graded)))
    steps_per_epoch = max(1, (len(graded) + drawn) // _BATCH)

    def tokens_of(row: int) -> Array:
        view = int(random.integers(_STAND_IN_VIEWS if rows.stand_in[row] else _VIEWS))
        return views[row][view][np.r_[0, 1 + random.permutation(TOKENS - 1)[:_PATCHES_SEEN]]]

    def batches() -> Iterator[Batch]:
        for _ in range(_EPOCHS):
            epoch = random.permutation(np.concatenate([graded, random.choice(stand_ins, drawn, replace=False)]))
            for batch in np.array_split(epoch[: steps_per_epoch * _BATCH], steps_per_epoch):
                tokens, wanted = torch.tensor(np.array([tokens_of(row) for row in batch])), torch.tensor(targets[batch])
                share = torch.tensor(random.beta(_MIXUP, _MIXUP, (len(batch), 1))).float()
                yield tokens.lerp(tokens.roll(1, 0), share[..., None]), wanted.lerp(wanted.roll(1, 0), share)

    return tune_tail(len(_THRESHOLDS), _RATE, batches(), _EPOCHS * steps_per_epoch, _loss, stage, workspace.progress)


def _loss(patch_logits: Tensor, targets: Tensor) -> Tensor:
    return torch.nn.functional.binary_cross_entropy_with_logits(patch_logits.mean(dim=1), targets)


def _calibration(logits: Array, targets: Array) -> tuple[Array, Array]:
    """Platt scaling for each threshold, on logits that were predicted out of fold."""
    both_answers = np.repeat([1, 0], len(logits))
    fits = [
        LogisticRegression().fit(np.tile(logit, 2)[:, None], both_answers, np.concatenate([target, 1 - target]))
        for logit, target in zip(logits.T, targets.T, strict=True)
    ]
    return np.array([fit.coef_[0, 0] for fit in fits], np.float32), np.array(
        [fit.intercept_[0] for fit in fits], np.float32
    )


def _score(rows: Rows, targets: Array, at_least: Array) -> None:
    truth = targets.sum(axis=1)
    grades = np.array([Severity(tuple(row)).grade for row in at_least])
    definite = ~rows.stand_in & (truth % 1 == 0)
    # The first fold is the one to try changes of the recipe on, so the rest are also scored without it.
    for suffix, among in (("", definite), (", without the first fold", definite & (rows.fold != rows.fold.min()))):
        for threshold in _THRESHOLDS:
            rows.scores.add(
                f"AUROC >= {threshold}{suffix}", auroc, truth >= threshold, at_least[:, threshold - 1], among
            )
        rows.scores.add(f"Quadratic kappa{suffix}", quadratic_kappa, truth.astype(int), grades, among)
        rows.scores.add(f"Accuracy{suffix}", accuracy, truth, grades, among)
    rows.scores.add("Calibration error >= 2", calibration_error, truth >= 2, at_least[:, 1], definite)
    rows.scores.add_mean("Grade 2 or 3 taken for 0", grades == 0, definite & (truth >= 2))
    for source, members in rows.sources(rows.stand_in):
        rows.scores.add_mean(f"Stand-ins graded as assumed: {source}", grades == truth, members)


RECIPE = Recipe(
    "The Mayo endoscopic subscore of a readable white-light frame of the colon, as P(>= 1), P(>= 2) and P(>= 3). "
    "The encoder's last four blocks are tuned, a picture and its mirror image are averaged, and the probabilities "
    "are calibrated out of fold. The weights are the mean of the fold models, which the figures describe.",
    ["0", "0-1", "1", "1-2", "2", "2-3", "3"],
    train_mayo,
)
