"""The cleansing recipes: tune the first three stages of ResNet-18 to mark where mucosa is hidden."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from safetensors.torch import load_file
from torch import Tensor

from analyzers.cleansing.dirt import soiled, varied
from analyzers.cleansing.models import SCORES, SIDE, compile_coverage_net, lens_view, network_input, score_of
from analyzers.datasets.manifest import Example
from analyzers.media.frames import Mask
from analyzers.media.mucosa import Mucosa
from analyzers.models.folder import Weights
from analyzers.models.networks import CoverageNet
from analyzers.models.pretrained import resnet_weights
from analyzers.training import ordinal
from analyzers.training.features import Workspace
from analyzers.training.folds import Rows
from analyzers.training.recipe import Recipe, Trained, one_of
from analyzers.training.tuning import Batch, fit, weights_of
from analyzers.validation.metrics import Array, accuracy, calibration_error, kappa, quadratic_kappa
from analyzers.validation.questions import Question

_THRESHOLDS = (2, 3, 4, 5)
_EPOCHS, _BATCH, _RATE = 8, 32, 1e-3
_SOILED_SHARE, _MURK_SHARE = 0.22, 0.35
LABELS = one_of("1", "1-2", "2", "2-3", "3", "3-4", "4", "4-5", "5", classes=SCORES)


def train_cleansing(recipe: str, examples: list[Example], workspace: Workspace) -> Trained:
    rows = Rows(examples)
    scale = ordinal.Scale(rows, SCORES, evenness=1)
    views = np.array([views[0] for views in workspace.features(examples, "lens", _lens)], np.uint8)

    def tuned(among: Array, stage: str) -> Weights:
        return workspace.resumable(stage, partial(_tune, recipe, views, scale, rows, among, stage, workspace))

    def logits_of(training: Array, held_out: Array) -> Array:
        network = compile_coverage_net(tuned(training, f"Training without fold {rows.fold[held_out][0]}"))
        return np.array([network(network_input(view, recipe))[: len(_THRESHOLDS)] for view in views[held_out]])

    logits = rows.cross_fit(logits_of)
    question = score_frames(rows, scale, scale.calibrated(logits))
    weights = scale.with_calibration(tuned(rows.all, "Training on all folds"), logits)
    return Trained(scale.classes, weights, rows.scores.figures, {}, [question])


def score_frames(rows: Rows, scale: ordinal.Scale, at_least: Array) -> Question:
    truth, scores = 1 + scale.targets.sum(axis=1), np.array([score_of(row) for row in at_least])
    definite = ~rows.stand_in & (truth % 1 == 0)
    for suffix, among in rows.all_and_untouched(definite):
        for name, metric in (("Kappa", kappa), ("Quadratic kappa", quadratic_kappa), ("Accuracy", accuracy)):
            rows.scores.add(name + suffix, metric, truth.astype(int), scores, among)
    rows.scores.add("Calibration error >= 5", calibration_error, truth >= 5, at_least[:, -1], definite)
    for label in scale.classes:
        rows.scores.add_mean(f"Mean score of frames labelled {label}", scores, definite & (truth == int(label)))
    for source, members in rows.sources(rows.stand_in):
        rows.scores.add_mean(f"Stand-ins within their label: {source}", np.abs(scores - truth) < 1, members)
    return scale.question("Cleansing", at_least)


def _lens(mucosa: Mucosa, lesion: Mask | None, random: Generator) -> Iterator[Array]:
    yield lens_view(mucosa.native, (0, 0, 1, 1))


def _tune(
    recipe: str,
    views: Array,
    scale: ordinal.Scale,
    rows: Rows,
    among: Array,
    stage: str,
    workspace: Workspace,
    random: Generator,
) -> Weights:
    targets = scale.targets
    clean, dirty = np.flatnonzero(among & (targets[:, -1] > 0)), np.flatnonzero(among & (targets[:, 0] == 0))
    # A scene that was filmed a hundred times counts as ten, and a rare score is drawn more often.
    _, group, sizes = np.unique(rows.group, return_inverse=True, return_counts=True)
    chance = among / np.sqrt(sizes[group]) * np.sqrt(scale.weight) * np.where(rows.stand_in, 0.5, 1)

    def draw(members: Array) -> int:
        return int(random.choice(members, p=chance[members] / chance[members].sum()))

    def example() -> tuple[Array, Array]:
        if len(clean) and random.random() < _SOILED_SHARE:
            layer = views[draw(dirty)] if len(dirty) and random.random() > _MURK_SHARE else None
            view, wanted = soiled(views[draw(clean)], layer, random)
        else:
            view, wanted = views[row := draw(np.flatnonzero(among))], targets[row]
        return network_input(varied(view, random), recipe), wanted

    def batches() -> Iterator[Batch]:
        while True:
            pictures, wanted = zip(*(example() for _ in range(_BATCH)), strict=True)
            yield torch.tensor(np.array(pictures)).float(), torch.tensor(np.array(wanted))

    network = CoverageNet()
    pretrained = load_file(resnet_weights())
    network.resnet.load_state_dict({name: pretrained[name] for name in network.resnet.state_dict()})
    rates = [(network.resnet, _RATE), (network.cells, _RATE), (network.head, 10 * _RATE)]
    fit(network, rates, batches(), max(20, _EPOCHS * int(among.sum()) // _BATCH), _loss, stage, workspace.progress)
    return weights_of(network)


def _loss(outputs: Tensor, wanted: Tensor) -> Tensor:
    return torch.nn.functional.binary_cross_entropy_with_logits(outputs[:, : len(_THRESHOLDS)], wanted)


def _recipe(name: str, channels: str) -> Recipe:
    return Recipe(
        "The cleansing score of a capsule frame, from 1 (under 25% of the mucosa visible) to 5 (over 90%). The first "
        "three stages of a MONAI ResNet-18, from ImageNet weights, mark hidden mucosa, and the score follows from its "
        "share. Clean frames with real foam and debris or drawn murk laid over them add to training.",
        LABELS,
        partial(train_cleansing, name),
        f"The round field of view at {SIDE} x {SIDE}, as {channels}.",
    )


RECIPES = {"default": _recipe("default", "RGB"), "gray-s-b": _recipe("gray-s-b", "gray, HSV-S and Lab-b")}
