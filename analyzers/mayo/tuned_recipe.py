"""The Mayo recipe: tune the encoder's last blocks on cached tokens, with one binary loss a threshold."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.random import Generator

from analyzers.datasets.manifest import Example
from analyzers.mayo.models import GRADES
from analyzers.mayo.rules import Severity
from analyzers.media.frames import Mask
from analyzers.media.mucosa import Mucosa
from analyzers.models.encoder import Encoding, mirror
from analyzers.models.runtime import Floats
from analyzers.training import ordinal
from analyzers.training.features import Workspace
from analyzers.training.folds import WITHOUT_SOURCES, Rows
from analyzers.training.recipe import HeldOut, Recipe, Trained, one_of
from analyzers.training.soiling import donors_among, soiled_views
from analyzers.training.tail_classifier import TailTask
from analyzers.training.tuning import averaged
from analyzers.training.views import View, plain_views, varied_views
from analyzers.validation.metrics import Array, accuracy, auroc, calibration_error, quadratic_kappa
from analyzers.validation.questions import Question

_VIEWS, _STAND_INS_PER_GIVEN = 5, 1.0
_EPOCHS, _RATE, _PATCHES = 5, 7e-5, 96
_THRESHOLDS = (1, 2, 3)


def train_mayo(examples: list[Example], workspace: Workspace) -> Trained:
    rows = Rows(examples, _STAND_INS_PER_GIVEN)
    scale = ordinal.Scale(rows, GRADES)
    loss = torch.nn.functional.binary_cross_entropy_with_logits
    task = TailTask(rows, *_views(examples, rows, workspace), scale.targets, loss, _EPOCHS, _RATE, _PATCHES)
    logits, fold_models = task.cross_validate(workspace)
    question = score_grades(rows, scale, scale.calibrated(logits))
    models = dict(zip(rows.splits(()), fold_models, strict=True))
    if (left_out := rows.of_sources(workspace.left_out)).any():
        unseen = logits.copy()
        unseen[left_out], models[WITHOUT_SOURCES] = task.without(WITHOUT_SOURCES, left_out, workspace)
        grades = (scale.calibrated_on(unseen, ~left_out) > 0.5).sum(axis=1)
        for source, members in rows.sources(left_out):
            is_right = np.abs(grades - scale.targets.sum(axis=1)) < 1
            rows.scores.add_mean(f"Graded as labelled, source left out: {source}", is_right, members)
    held_out = {
        name: HeldOut(scale.with_calibration(models[name], logits, ~members))
        for name, members in rows.splits(workspace.left_out).items()
    }
    weights = scale.with_calibration(averaged(fold_models), logits)
    return Trained(scale.classes, weights, rows.scores.figures, {}, [question], held_out=held_out)


def _views(examples: list[Example], rows: Rows, workspace: Workspace) -> tuple[list[list[View]], list[list[View]]]:
    """Each row's views as they are served, and its further views for training."""
    plain, given = [[view] for view in plain_views(examples, workspace)], np.flatnonzero(~rows.stand_in)
    mirrored = workspace.features([examples[row] for row in given], "mirrored-view", _mirrored_view)
    for row, stored in zip(given, mirrored, strict=True):
        plain[row].append(View(stored))
    healthy = np.flatnonzero(rows.label == "0")  # Elsewhere, what looks like stool may be exudate.
    donors = donors_among([examples[row] for row in healthy], [plain[row][0] for row in healthy], workspace)
    varied = varied_views(examples, workspace, np.where(rows.stand_in, 1, _VIEWS))
    return plain, [[*own, *more] for own, more in zip(varied, soiled_views(examples, donors, workspace), strict=True)]


def _mirrored_view(mucosa: Mucosa, lesion: Mask | None, random: Generator) -> Iterator[Floats]:
    yield Encoding(mirror(mucosa.model_input())).shared


def score_grades(rows: Rows, scale: ordinal.Scale, at_least: Array) -> Question:
    truth = scale.targets.sum(axis=1)
    grades = np.array([Severity(tuple(row)).grade for row in at_least])
    definite = ~rows.stand_in & (truth % 1 == 0)
    for suffix, among in rows.all_and_untouched(definite):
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
    return scale.question("Mayo", at_least)


LABELS = one_of("0", "0-1", "1", "1-2", "2", "2-3", "3", classes=GRADES)
RECIPE = Recipe(
    "The Mayo endoscopic subscore of a readable white-light frame of the colon, as P(>= 1), P(>= 2) and P(>= 3). "
    "The encoder's last four blocks are tuned, a picture and its mirror image are averaged, and the probabilities "
    "are calibrated out of fold. Training adds close crops, other colours and real stool laid over the pictures. "
    "The weights are the mean of the fold models, which the figures describe.",
    LABELS,
    train_mayo,
    can_leave_out_sources=True,
)
