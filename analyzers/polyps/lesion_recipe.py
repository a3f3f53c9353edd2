"""The lesion recipe: tune the encoder's last blocks to mark polyps, 4 x 4 cells to a patch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

import cv2
import numpy as np
import torch
from einops import rearrange
from numpy.random import Generator
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from analyzers.datasets.manifest import Example
from analyzers.errors import ManifestError
from analyzers.frames.outlines import CELLS, UNCALIBRATED, Outline, outlines_in, parts_of
from analyzers.media.frames import Mask
from analyzers.models.folder import Weights
from analyzers.models.heads import compile_patch_scorer
from analyzers.models.shapes import GRID, INPUT_SIDE
from analyzers.training.features import Workspace
from analyzers.training.folds import WITHOUT_SOURCES, Rows
from analyzers.training.recipe import HeldOut, Recipe, Trained, one_of
from analyzers.training.soiling import donors_among, soiled_views
from analyzers.training.tuning import Batch, averaged, tune_tail
from analyzers.training.views import View, plain_views, some_patches, varied_views
from analyzers.utilities.parallel import in_parallel
from analyzers.validation.metrics import Array
from analyzers.validation.questions import Question

_EPOCHS, _BATCH, _RATE, _PATCHES = 2, 8, 1.5e-4, 96
_MOST_CLEAR_SHARE = 0.33
"""The most steps that go to pictures without a polyp."""
_CLEAR_PICTURES_FLAGGED = 0.03
_DISCOUNT = 0.65
"""How much a long study lowers an outline's presence. Only a calibrated presence can be discounted."""
_LOWEST_THRESHOLD = 0.6
_FOUND_OVERLAP = 0.3
"""The intersection over union from which a polyp counts as found."""
_LEAST_TO_CALIBRATE = 10


def train_lesions(examples: list[Example], workspace: Workspace) -> Trained:
    rows = Rows(examples)
    has_polyp = rows.label == "polyp"
    if unmasked := [example.file for example in examples if example.label == "polyp" and example.mask is None]:
        raise ManifestError(f"{unmasked[0]} is labelled polyp and has no mask")
    if len(set(rows.fold[has_polyp])) < 2 or len(set(rows.fold[~has_polyp])) < 2:
        raise ManifestError("lesions needs pictures with a polyp and pictures without one, each in two folds or more")
    plain, varied = plain_views(examples, workspace), varied_views(examples, workspace)
    soiled = soiled_views(examples, donors_among(examples, plain, workspace), workspace)
    views = [[first, *others, *more] for first, others, more in zip(plain, varied, soiled, strict=True)]
    splits, models = rows.splits(workspace.left_out), {}

    def logits_without(name: str) -> Array:
        stage = f"Training without {name}"
        models[name] = workspace.resumable(stage, partial(_tune, rows, views, ~splits[name], stage, workspace))
        tokens = (plain[row].tokens for row in np.flatnonzero(splits[name]))
        return np.array(list(in_parallel(compile_patch_scorer(models[name]), tokens)))

    logits = rows.cross_fit(lambda _, held_out: logits_without(f"fold {rows.fold[held_out][0]}"))
    presence = _Presence.of(rows, plain, logits)
    settings = {name: presence.settings(~held_out) for name, held_out in splits.items()}
    by_row = [settings[f"fold {fold}"] for fold in rows.fold]
    strongest, matches = _score(rows, plain, logits, by_row, rows.all, "")
    for row in np.flatnonzero(has_polyp).tolist():
        workspace.keep("lesions", examples[row], matches[row])
    if WITHOUT_SOURCES in splits:
        logits[left_out := splits[WITHOUT_SOURCES]] = logits_without(WITHOUT_SOURCES)
        _score(rows, plain, logits, [settings[WITHOUT_SOURCES]] * len(examples), left_out, ", source left out")
    flagged = strongest >= [own["threshold"] for own in by_row]
    return Trained(
        ["polyp"],
        averaged([weights for name, weights in models.items() if name != WITHOUT_SOURCES]),
        rows.scores.figures,
        presence.settings(rows.all),
        [Question.yes_or_no("A polyp", examples, has_polyp, flagged, strongest, is_probability=False)],
        held_out={name: HeldOut(weights, settings[name]) for name, weights in models.items()},
    )


def _tune(
    rows: Rows, views: Sequence[Sequence[View]], among: Array, stage: str, workspace: Workspace, random: Generator
) -> Weights:
    polyps = [view for row in np.flatnonzero(among & (rows.label == "polyp")).tolist() for view in views[row]]
    clear_rows = np.flatnonzero(among & (rows.label == "none")).tolist()
    clear = [view for row in clear_rows for view in views[row]]
    clear_share = min(_MOST_CLEAR_SHARE, len(clear_rows) / among.sum())
    # A view without a polyp comes back for as long as the model sees one in it.
    alarm, shown = np.full(len(clear), 0.15), np.zeros(_BATCH, int)

    def batches() -> Iterator[Batch]:
        order = (index for _ in count() for index in random.permutation(len(polyps)))
        while True:
            is_clear = random.random(_BATCH) < clear_share
            shown[:] = np.where(is_clear, random.choice(len(clear), _BATCH, p=alarm / alarm.sum()), -1)
            batch = [(polyps[next(order)] if at < 0 else clear[at], some_patches(_PATCHES, random)) for at in shown]
            tokens = np.array([view.tokens[some] for view, some in batch])
            yield torch.tensor(tokens), torch.tensor(np.array([view.cells[some[1:] - 1] for view, some in batch]))

    def loss_of(logits: Tensor, wanted: Tensor) -> Tensor:
        peaks = logits.detach().sigmoid().amax(dim=(1, 2)).cpu().numpy()
        alarm[shown[shown >= 0]] = 0.01 + 2 * peaks[shown >= 0] ** 2
        return _loss(logits, wanted)

    steps = max(40, round(_EPOCHS * (among.sum() - len(clear_rows)) / (1 - clear_share) / _BATCH))
    return tune_tail(CELLS**2, _RATE, batches(), steps, loss_of, stage, workspace.progress)


def _loss(logits: Tensor, wanted: Tensor) -> Tensor:
    found = logits.sigmoid()
    dice = (2 * (found * wanted).sum(dim=(1, 2)) + 4) / ((found + wanted).sum(dim=(1, 2)) + 4)
    return torch.nn.functional.binary_cross_entropy_with_logits(logits, wanted) + 0.5 * (1 - dice).mean()


@dataclass(frozen=True)
class _Presence:
    """All outlines that were drawn out of fold, from which the probability of a polyp is learnt."""

    rows: Rows
    row: Array
    signs: Array
    is_polyp: Array

    @classmethod
    def of(cls, rows: Rows, plain: Sequence[View], logits: Array) -> "_Presence":
        found = [
            (row, *outline.signs, _truth(plain[row])[outline.mask].mean() > _FOUND_OVERLAP)
            for row, cells in enumerate(logits)
            for outline in outlines_in(cells, UNCALIBRATED)
        ]
        table = np.array(found).reshape(-1, len(UNCALIBRATED) + 1)
        return cls(rows, table[:, 0].astype(int), table[:, 1:-1], table[:, -1] > 0)

    def settings(self, among: Array) -> dict[str, float]:
        used, values, discount = among[self.row], list(UNCALIBRATED.values()), 0.0
        if min((used & self.is_polyp).sum(), (used & ~self.is_polyp).sum()) >= _LEAST_TO_CALIBRATE:
            line = LogisticRegression().fit(self.signs[used], self.is_polyp[used])
            values, discount = [*line.coef_[0].tolist(), float(line.intercept_[0])], _DISCOUNT
        strongest = np.zeros(len(among))
        np.maximum.at(strongest, self.row, expit(self.signs @ values[:-1] + values[-1]))
        clear = among & (self.rows.label == "none")
        sure = clear & ~self.rows.stand_in
        threshold = np.quantile(strongest[sure if sure.any() else clear], 1 - _CLEAR_PICTURES_FLAGGED)
        return dict(zip(UNCALIBRATED, values, strict=True)) | {
            "threshold": max(_LOWEST_THRESHOLD, float(threshold)),
            "discount": discount,
        }


def _score(
    rows: Rows, plain: Sequence[View], logits: Array, settings: Sequence[Mapping[str, float]], among: Array, suffix: str
) -> tuple[Array, dict[int, Mask | None]]:
    """Add the figures. Returns each picture's highest presence, and the outline that matches its largest polyp."""
    has_polyp, results, matches = rows.label == "polyp", np.zeros((len(plain), 4)), {}
    for row in np.flatnonzero(among).tolist():
        outlines = outlines_in(logits[row], settings[row])
        reported = [outline for outline in outlines if outline.presence >= settings[row]["threshold"]]
        results[row, :2] = max((outline.presence for outline in outlines), default=0), bool(reported)
        if has_polyp[row]:
            results[row, 2:], matches[row] = _compare(reported, _truth(plain[row]))
    strongest, flagged, dice, found = results.T
    outlined = among & has_polyp & ~rows.stand_in
    for name, members in [("", outlined), *((f": {source}", members) for source, members in rows.sources(outlined))]:
        rows.scores.add_mean(f"Dice{suffix}{name}", dice, members)
        rows.scores.add_mean(f"Polyps found{suffix}{name}", found, members)
    for source, members in rows.sources(among & ~has_polyp):
        rows.scores.add_mean(f"Pictures without a polyp flagged{suffix}: {source}", flagged, members)
    return strongest, matches


def _truth(view: View) -> Mask:
    cells = rearrange(view.cells, "(row column) (y x) -> (row y) (column x)", row=GRID, y=CELLS)
    return np.asarray(cv2.resize(cells, (INPUT_SIDE, INPUT_SIDE), interpolation=cv2.INTER_CUBIC) > 0.5)


def _compare(outlines: Sequence[Outline], truth: Mask) -> tuple[tuple[float, float], Mask | None]:
    """A picture's Dice and its share of polyps found, and the outline that matches its largest polyp."""
    marked = np.any([np.zeros_like(truth), *(outline.mask for outline in outlines)], axis=0)
    matches = [_best_match(polyp, outlines) for polyp in parts_of(truth)] or [None]
    dice = 2 * (marked & truth).sum() / max(1, marked.sum() + truth.sum())
    return (float(dice), float(np.mean([match is not None for match in matches]))), matches[0]


def _best_match(polyp: Mask, outlines: Sequence[Outline]) -> Mask | None:
    overlaps = [(outline.mask & polyp).sum() / (outline.mask | polyp).sum() for outline in outlines]
    return outlines[int(np.argmax(overlaps))].mask if max(overlaps, default=0) >= _FOUND_OVERLAP else None


RECIPE = Recipe(
    "Where polyps lie in a frame of the colon, on a grid of 64 x 64. The encoder's last four blocks are tuned, and a "
    "picture on which they raise a false alarm is shown again. Each outline's probability of being a polyp is "
    f"calibrated out of fold, and the threshold flags at most {_CLEAR_PICTURES_FLAGGED:.0%} of single pictures "
    "without one. The weights are the mean of the fold models, which the figures describe. Dice is measured on that "
    f"grid, after the threshold; a polyp is found at an intersection over union of {_FOUND_OVERLAP}.",
    one_of("polyp", "none"),
    train_lesions,
    can_leave_out_sources=True,
)
