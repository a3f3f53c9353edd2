"""The stool recipe: a small network on each patch of the frozen encoder."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from analyzers.datasets.manifest import Example
from analyzers.errors import ManifestError
from analyzers.models.folder import Weights
from analyzers.models.stool import hidden_share, in_view, stool_features, stool_probabilities
from analyzers.training.features import Workspace
from analyzers.training.folds import Rows, require_classes
from analyzers.training.recipe import HeldOut, Recipe, Trained, one_of
from analyzers.training.soiling import LEAST_DONATED, Donor, decoy_views, hidden_views
from analyzers.training.tuning import fit
from analyzers.training.views import View, plain_views, varied_views
from analyzers.utilities.parallel import in_parallel
from analyzers.validation.metrics import Array
from analyzers.validation.questions import Question

NOTICEABLE = 0.05
"""The hidden share from which a picture counts as one with stool."""
_UNITS, _BATCH, _EPOCHS, _RATE = 96, 512, 3, 2e-3
_MOST_PATCHES, _STOOL_VIEWS = 240_000, 4
_LEANING = 0.85
"""What is added to each logit. Stool is rare in training, and without this, much of an unseen kind is left out."""


def train_stool(examples: list[Example], workspace: Workspace) -> Trained:
    rows = Rows(examples)
    has_stool = rows.label == "stool"
    if unmasked := [example.file for example in examples if example.label == "stool" and example.mask is None]:
        raise ManifestError(f"{unmasked[0]} is labelled stool and has no mask")
    require_classes(rows.label, rows.fold)
    plain = plain_views(examples, workspace)
    row_of_patch, features, targets = _patches(examples, plain, workspace)

    def trained(among: Array, stage: str) -> Weights:
        used = among[row_of_patch]
        return workspace.resumable(stage, lambda random: _fit(features[used], targets[used], stage, workspace, random))

    splits = rows.splits(workspace.left_out)
    models = {name: trained(~held_out, f"Training without {name}") for name, held_out in splits.items()}

    def maps_of(row: int) -> list[Array]:
        patches = stool_features(plain[row].encoding.patches, plain[row].colours)
        return [stool_probabilities(models[name], patches) for name, held_out in splits.items() if held_out[row]]

    maps = list(in_parallel(maps_of, range(len(examples))))
    for example, (out_of_fold, *_) in zip(examples, maps, strict=True):
        workspace.keep("stool", replace(example, mask=None), out_of_fold)
    shares = _score(rows, plain, [found[0] for found in maps], rows.all, "")
    _score(rows, plain, [found[-1] for found in maps], rows.of_sources(workspace.left_out), ", source left out")
    question = Question.yes_or_no("Stool", examples, has_stool, shares >= NOTICEABLE, shares, is_probability=False)
    held_out_models = {name: HeldOut(weights) for name, weights in models.items()}
    weights = trained(rows.all, "Training on all folds")
    return Trained(["clean", "stool"], weights, rows.scores.figures, {}, [question], held_out=held_out_models)


def _patches(examples: list[Example], plain: list[View], workspace: Workspace) -> tuple[Array, Array, Array]:
    """The row, the features and the target of each training patch."""
    has_stool = np.array([example.label == "stool" for example in examples])
    donors = [
        Donor(example, stool)
        for example, view in zip(examples, plain, strict=True)
        if example.label == "stool" and view.cells.mean() >= LEAST_DONATED
        if (stool := workspace.load(example)[1]) is not None
    ]
    clean = np.flatnonzero(~has_stool).tolist()
    laid_over = hidden_views([examples[row] for row in clean], donors, workspace)
    varied = varied_views(examples, workspace, np.where(has_stool, _STOOL_VIEWS, 1))
    # The mask of a clean picture marks its polyp, which is no stool.
    views = [(row, view, has_stool[row]) for row in range(len(examples)) for view in (plain[row], *varied[row])]
    views += [(row, view, True) for row, some in zip(clean, laid_over, strict=True) for view in some]
    decoys = decoy_views([examples[row] for row in clean], workspace)
    views += [(row, view, False) for row, some in zip(clean, decoys, strict=True) for view in some]
    count = max(8, _MOST_PATCHES // len(views))

    def sampled(index: int) -> tuple[Array, Array, Array]:
        row, view, marks_stool = views[index]
        colours, wanted = view.colours, view.cells.mean(axis=1) * marks_stool
        hue = np.arctan2(colours[:, 2], colours[:, 1] + 8)
        # Exudate and glare are the hard cases, so yellow patches are taken first. Edges are roughly drawn.
        chance = in_view(colours) * np.exp(2.5 * hue + wanted) * ((wanted < 0.15) | (wanted > 0.6))
        order = np.argsort(-chance / np.random.default_rng([workspace.seed, index]).exponential(size=len(chance)))
        chosen = order[: min(count * (3 if has_stool[row] else 1), int((chance > 0).sum()))]
        features = stool_features(view.encoding.patches, colours)[chosen].astype(np.float16)
        return np.full(len(chosen), row), features, (wanted[chosen] > 0.5).astype(np.float32)

    parts = []
    for part in in_parallel(sampled, range(len(views))):
        parts.append(part)
        workspace.progress("Choosing patches", len(parts) / len(views))
    row_of_patch, features, targets = map(np.concatenate, zip(*parts, strict=True))
    return row_of_patch, features, targets


def _fit(features: Array, targets: Array, stage: str, workspace: Workspace, random: Generator) -> Weights:
    some = features[:: len(features) // 20_000 + 1].astype(np.float32)
    mean, deviation = torch.tensor(some.mean(axis=0)), torch.tensor(some.std(axis=0) + 1e-3)
    first, last = nn.Linear(features.shape[1], _UNITS), nn.Linear(_UNITS, 1)
    network = nn.Sequential(nn.Dropout(0.2), first, nn.ReLU(), last)
    steps = max(100, _EPOCHS * len(features) // _BATCH)
    draws = (random.integers(len(features), size=_BATCH) for _ in range(steps))
    batches = (((torch.tensor(features[at]) - mean) / deviation, torch.tensor(targets[at, None])) for at in draws)
    loss = nn.functional.binary_cross_entropy_with_logits
    fit(network, [(network, _RATE)], batches, steps, loss, stage, workspace.progress)
    network.cpu().requires_grad_(False)
    scaled = first.weight / deviation
    weights = {"first.weight": scaled.T, "first.bias": first.bias - scaled @ mean, "last.weight": last.weight.T}
    return {name: tensor.numpy() for name, tensor in (weights | {"last.bias": last.bias + _LEANING}).items()}


def _score(rows: Rows, plain: Sequence[View], maps: Sequence[Array], among: Array, suffix: str) -> Array:
    """Add the figures, and return each picture's hidden share."""
    has_stool, results = rows.label == "stool", []
    for view, found in zip(plain, maps, strict=True):
        counts, marked, truth = in_view(view.colours), found > 0.5, view.cells.mean(axis=1)
        dice = 2 * (counts * marked * truth).sum() / max(1e-6, (counts * (marked + truth)).sum())
        results.append((hidden_share(found, view.colours), dice))
    shares, dices = np.array(results).T
    rows.scores.add_mean(f"Dice{suffix}", dices, among & has_stool)
    rows.scores.add_mean(f"Pictures with stool in which it is found{suffix}", shares > 0, among & has_stool)
    for source, members in rows.sources(among & ~has_stool):
        rows.scores.add_mean(
            f"Clean pictures with {NOTICEABLE:.0%} marked{suffix}: {source}", shares >= NOTICEABLE, members
        )
    return np.asarray(shares)


RECIPE = Recipe(
    "What hides the mucosa in a frame of the colon, on a grid of 16 x 16: stool, turbid fluid and foam, but not ulcer, "
    "exudate, blood or a polyp. A network with one hidden layer reads each patch's tokens and colour. Clean pictures "
    "with real stool laid over them add to training.",
    one_of("stool", "clean"),
    train_stool,
    can_leave_out_sources=True,
)
