"""The lesion recipe: tune the encoder's last blocks to mark polyps, 4 x 4 cells to a patch."""

from collections.abc import Iterator, Sequence
from functools import partial

import cv2
import numpy as np
import torch
from einops import rearrange
from numpy.random import Generator
from torch import Tensor

from analyzers.datasets.manifest import Example
from analyzers.errors import ManifestError
from analyzers.media.frames import Mask, Picture
from analyzers.media.mucosa import Mucosa
from analyzers.models.encoder import Encoding
from analyzers.models.folder import Weights
from analyzers.models.heads import compile_patch_scorer
from analyzers.models.shapes import GRID, INPUT_SIDE, WIDTH
from analyzers.polyps.outlines import CELLS, Outline, outlines_in, parts_of
from analyzers.training.augment import as_another_camera
from analyzers.training.features import Views, Workspace
from analyzers.training.folds import Rows
from analyzers.training.recipe import Recipe, Trained, one_of
from analyzers.training.tuning import Batch, averaged, tune_tail
from analyzers.utilities.parallel import in_parallel
from analyzers.validation.metrics import Array
from analyzers.validation.questions import Question

_EPOCHS, _BATCH, _RATE = 2, 8, 1.5e-4
_CLEAR_PICTURES_FLAGGED = 0.07
_LOWEST_THRESHOLD = 0.7
_FOUND_OVERLAP = 0.3
"""The intersection over union from which a polyp counts as found."""
_LEAST_IN_LEFT_OUT_SOURCE = 100


def train_lesions(examples: list[Example], workspace: Workspace) -> Trained:
    rows = Rows(examples)
    has_polyp = rows.label == "polyp"
    if unmasked := [example.file for example in examples if example.label == "polyp" and example.mask is None]:
        raise ManifestError(f"{unmasked[0]} is labelled polyp and has no mask")
    if len(set(rows.fold[has_polyp])) < 2 or len(set(rows.fold[~has_polyp])) < 2:
        raise ManifestError("lesions needs pictures with a polyp and pictures without one, each in two folds or more")
    views, fold_models = workspace.features(examples, "lesions", _views), []

    def logits_of(training: Array, held_out: Array, stage: str = "") -> Array:
        name = stage or f"Training without fold {rows.fold[held_out][0]}"
        weights = workspace.resumable(name, partial(_tune, views, training, name, workspace))
        fold_models.extend([] if stage else [weights])
        score = compile_patch_scorer(weights)
        return np.array(list(in_parallel(score, (views[row][0][:, :WIDTH] for row in np.flatnonzero(held_out)))))

    logits = rows.cross_fit(logits_of)
    strongest = np.array([max((outline.confidence for outline in outlines_in(row)), default=0) for row in logits])

    def threshold(among: Array) -> float:
        return max(_LOWEST_THRESHOLD, float(np.quantile(strongest[among & ~has_polyp], 1 - _CLEAR_PICTURES_FLAGGED)))

    limits = rows.cross_fit(lambda fit, use: np.full(use.sum(), threshold(fit)))
    results = np.zeros((len(examples), 2))
    for row in np.flatnonzero(has_polyp):
        results[row], found = _compare(outlines_in(logits[row], limits[row]), views[row])
        workspace.keep_outline(examples[row], found)
    for name, members in [("", has_polyp), *((f": {source}", members) for source, members in rows.sources(has_polyp))]:
        rows.scores.add_mean(f"Dice{name}", results[:, 0], members)
        rows.scores.add_mean(f"Polyps found{name}", results[:, 1], members)
    for source, members in rows.sources(~has_polyp):
        rows.scores.add_mean(f"Pictures without a polyp flagged: {source}", strongest >= limits, members)
    sources = [pair for pair in rows.sources(has_polyp) if pair[1].sum() >= _LEAST_IN_LEFT_OUT_SOURCE]
    if len(sources) > 1:
        source, members = min(sources, key=lambda pair: int(pair[1].sum()))
        others = rows.source != source
        for row, cells in zip(
            np.flatnonzero(members), logits_of(others, members, f"Training without {source}"), strict=True
        ):
            results[row] = _compare(outlines_in(cells, threshold(others)), views[row])[0]
        rows.scores.add_mean(f"Dice, trained without this source: {source}", results[:, 0], members)
        rows.scores.add_mean(f"Polyps found, trained without this source: {source}", results[:, 1], members)
    question = Question.yes_or_no("A polyp", examples, has_polyp, strongest >= limits, strongest, is_probability=False)
    return Trained(
        ["polyp"], averaged(fold_models), rows.scores.figures, {"threshold": threshold(rows.all)}, [question]
    )


def _views(mucosa: Mucosa, lesion: Mask | None, random: Generator) -> Iterator[Array]:
    yield _tokens_and_cells(mucosa.model_input(), np.zeros_like(mucosa.visible) if lesion is None else lesion)
    for _ in range(2):
        yield _tokens_and_cells(*as_another_camera(mucosa, lesion, random, softest=1.0))


def _tokens_and_cells(picture: Picture, lesion: Mask) -> Array:
    """Each token, followed by how much of each of its cells is lesion."""
    cells = cv2.resize(lesion.astype(np.float32), (GRID * CELLS, GRID * CELLS), interpolation=cv2.INTER_AREA)
    by_patch = rearrange(cells, "(row y) (column x) -> (row column) (y x)", y=CELLS, x=CELLS)
    return np.hstack([Encoding(picture).shared, np.pad(by_patch, ((1, 0), (0, 0)))])


def _tune(views: Sequence[Views], among: Array, stage: str, workspace: Workspace, random: Generator) -> Weights:
    steps_per_epoch = max(1, int(among.sum()) // _BATCH)

    def batches() -> Iterator[Batch]:
        while True:
            epoch = random.permutation(np.flatnonzero(among))[: steps_per_epoch * _BATCH]
            for batch in np.array_split(epoch, steps_per_epoch):
                both = torch.tensor(np.array([_some_tokens(views[row], random) for row in batch]))
                yield both[..., :WIDTH], both[:, 1:, WIDTH:]

    return tune_tail(CELLS**2, _RATE, batches(), max(40, _EPOCHS * steps_per_epoch), _loss, stage, workspace.progress)


def _some_tokens(views: Views, random: Generator) -> Array:
    """The class token and half of the patches of one view, which trains twice as fast as all."""
    return views[int(random.integers(len(views)))][np.r_[0, 1 + random.permutation(GRID**2)[: GRID**2 // 2]]]


def _loss(logits: Tensor, wanted: Tensor) -> Tensor:
    found = logits.sigmoid()
    dice = (2 * (found * wanted).sum(dim=(1, 2)) + 4) / ((found + wanted).sum(dim=(1, 2)) + 4)
    return torch.nn.functional.binary_cross_entropy_with_logits(logits, wanted) + 0.5 * (1 - dice).mean()


def _compare(outlines: Sequence[Outline], views: Views) -> tuple[tuple[float, float], Mask | None]:
    """A picture's Dice and its share of polyps found, and the outline that matches its largest polyp."""
    cells = rearrange(views[0][1:, WIDTH:], "(row column) (y x) -> (row y) (column x)", row=GRID, y=CELLS)
    truth = cv2.resize(cells, (INPUT_SIDE, INPUT_SIDE), interpolation=cv2.INTER_CUBIC) > 0.5
    marked = np.any([np.zeros_like(truth), *(outline.mask for outline in outlines)], axis=0)
    matches = [_best_match(polyp, outlines) for polyp in parts_of(truth)] or [None]
    dice = 2 * (marked & truth).sum() / max(1, marked.sum() + truth.sum())
    return (float(dice), float(np.mean([match is not None for match in matches]))), matches[0]


def _best_match(polyp: Mask, outlines: Sequence[Outline]) -> Mask | None:
    overlaps = [(outline.mask & polyp).sum() / (outline.mask | polyp).sum() for outline in outlines]
    return outlines[int(np.argmax(overlaps))].mask if max(overlaps, default=0) >= _FOUND_OVERLAP else None


RECIPE = Recipe(
    "Where polyps lie in a frame of the colon, on a grid of 64 x 64. The encoder's last four blocks are tuned. The "
    "weights are the mean of the fold models, which the figures describe. Dice is measured on that grid, after the "
    f"confidence threshold; a polyp is found at an intersection over union of {_FOUND_OVERLAP}.",
    one_of("polyp", "none"),
    train_lesions,
)
