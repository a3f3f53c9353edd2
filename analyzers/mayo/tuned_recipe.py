"""The Mayo recipe: tune the encoder's last blocks on cached tokens, with one binary loss a threshold."""

from collections.abc import Iterator
from functools import partial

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
from analyzers.training.augment import as_another_camera
from analyzers.training.features import Workspace
from analyzers.training.folds import Rows
from analyzers.training.recipe import Recipe, Trained, one_of
from analyzers.training.tail_classifier import TailTask
from analyzers.training.tuning import averaged
from analyzers.validation.metrics import Array, accuracy, auroc, calibration_error, quadratic_kappa
from analyzers.validation.questions import Question

_VIEWS, _STAND_IN_VIEWS = 8, 4
_THRESHOLDS = (1, 2, 3)


def train_mayo(examples: list[Example], workspace: Workspace) -> Trained:
    examples = sorted(examples, key=lambda example: example.stand_in)
    rows = Rows(examples)
    scale = ordinal.Scale(rows, GRADES)
    views = [
        view
        for stand_in, count in ((False, _VIEWS), (True, _STAND_IN_VIEWS))
        for view in workspace.features(
            [example for example in examples if example.stand_in == stand_in], f"mayo-{count}", partial(_views, count)
        )
    ]
    mirrored = workspace.features(examples, "mayo-mirrored", _mirrored_view)
    task = TailTask(rows, views, mirrored, scale.targets, torch.nn.functional.binary_cross_entropy_with_logits)
    logits, fold_models = task.cross_validate(workspace)
    question = score_grades(rows, scale, scale.calibrated(logits))
    weights = scale.with_calibration(averaged(fold_models), logits)
    return Trained(scale.classes, weights, rows.scores.figures, {}, [question])


def _views(count: int, mucosa: Mucosa, lesion: Mask | None, random: Generator) -> Iterator[Floats]:
    yield Encoding(mucosa.model_input()).shared
    for view in range(1, count):
        # Half of the views hide the polyp of a stand-in, so that a healthy colon without one is grade 0 too.
        yield Encoding(as_another_camera(mucosa, lesion, random, softest=1.2, hide_lesion=view % 2 == 1)[0]).shared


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
    "are calibrated out of fold. The weights are the mean of the fold models, which the figures describe.",
    LABELS,
    train_mayo,
)
