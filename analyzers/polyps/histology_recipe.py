"""The default histology recipe, for any list of classes: a tuned tail on the lesion's crop."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from scipy.special import softmax

from analyzers.datasets.manifest import Example, Labels
from analyzers.errors import MediaError
from analyzers.findings import INDETERMINATE
from analyzers.frames.candidates import view_of
from analyzers.frames.outlines import parts_of
from analyzers.media.frames import Mask
from analyzers.media.mucosa import Mucosa
from analyzers.models.encoder import Encoding, mirror
from analyzers.models.folder import load_model
from analyzers.models.heads import compile_patch_scorer
from analyzers.models.runtime import Floats
from analyzers.polyps import patch_method
from analyzers.polyps.lesion_crop import MARGIN, crop_around
from analyzers.polyps.models import crop_logits
from analyzers.training.augment import Variation, as_another_camera
from analyzers.training.features import Workspace, load_example
from analyzers.training.folds import Rows, require_classes
from analyzers.training.probe import sharpness
from analyzers.training.recipe import Recipe, Trained
from analyzers.training.tail_classifier import TailTask
from analyzers.training.tuning import averaged
from analyzers.training.views import View
from analyzers.validation.metrics import Array, accuracy, auroc, calibration_error
from analyzers.validation.questions import Question

CONFIDENT = 0.8
_SPELLING = {name.lower(): name for name in ("LGD", "HGD", "SMs", "SMd")}
_SMALL_LESION = 0.02
"""The size of a small lesion, as a share of the field of view.

Size gives histology away, so small lesions are also scored alone.
"""


class Lesions:
    """The training rows. Each row is the largest lesion of its picture."""

    def __init__(self, examples: list[Example], workspace: Workspace) -> None:
        self.rows = Rows([replace(example, label=_SPELLING.get(example.label, example.label)) for example in examples])
        require_classes(self.rows.label, self.rows.fold)
        self.classes = sorted(set(map(str, self.rows.label)))
        self.truth = np.searchsorted(self.classes, self.rows.label)
        facts = np.array([views[0] for views in workspace.features(examples, "lesion-facts", _facts)])
        self.size = facts[:, 0]
        model = load_model(workspace.helpers["view"], "view")
        seen = Counter(view_of(model, summary) for summary in facts[:, 1:])
        self.settings = {f"share of {view}": seen[view] / len(examples) for view in ("white-light", "enhanced-light")}
        self.settings["threshold"] = CONFIDENT

    def calibrate(self, logits: Array) -> Array:
        return self.rows.cross_fit(
            lambda fit, use: softmax(logits[use] * sharpness(logits[fit], self.truth[fit]), axis=1)
        )

    def score(self, probabilities: Array, chosen: Array, among: Array, suffix: str = "") -> Question:
        """Score the answers. `chosen` is -1 where the method gave no class."""
        scores, small = self.rows.scores, self.size < _SMALL_LESION
        decided = (chosen >= 0) & (probabilities[np.arange(len(chosen)), chosen] >= CONFIDENT)
        for index, name in list(enumerate(self.classes))[: 1 if len(self.classes) == 2 else None]:
            positive, probability = self.truth == index, probabilities[:, index]
            scores.add(f"AUROC, {name}{suffix}", auroc, positive, probability, among)
            scores.add(f"AUROC, {name}, small lesions{suffix}", auroc, positive, probability, among & small)
            scores.add(f"Calibration error, {name}{suffix}", calibration_error, positive, probability, among)
        scores.add_mean(f"Indeterminate{suffix}", ~decided, among)
        scores.add(f"Accuracy of the rest{suffix}", accuracy, self.truth, chosen, among & decided)
        for index, name in enumerate(self.classes):
            scores.add(
                f"Right when it says {name}{suffix}", accuracy, self.truth, chosen, among & decided & (chosen == index)
            )
        answers = np.where(decided, chosen, -1)
        return Question("Histology", self.classes, self.rows.examples, self.truth, answers, probabilities.copy())


def train_on_crops(examples: list[Example], workspace: Workspace) -> Trained:
    lesions = Lesions(examples, workspace)
    rows, targets = lesions.rows, np.eye(len(lesions.classes), dtype=np.float32)[lesions.truth]
    views = workspace.features(examples, "crops", _crops)
    mirrored = workspace.features(examples, "mirrored-crops", _mirrored_crop)
    plain = [[View(crops), View(turned)] for crops, turned in zip(views, mirrored, strict=True)]
    varied = [[View(crops, index) for index in range(1, len(crops))] for crops in views]
    task = TailTask(rows, plain, varied, targets, torch.nn.functional.cross_entropy)
    logits, fold_models = task.cross_validate(workspace)
    probabilities = lesions.calibrate(logits)
    question = lesions.score(probabilities, probabilities.argmax(axis=1), rows.all)
    if len(lesions.classes) == 2:
        rows.scores.add(f"AUROC of size alone, {lesions.classes[0]}", auroc, lesions.truth == 0, lesions.size, rows.all)

    # End to end: on outlines that the lesion model drew out of fold, if it was trained with the same cache.
    outlines = [workspace.kept("lesions", example) for example in examples]
    found = np.array([outline is not None for outline in outlines])
    for (_, held_out), weights in zip(rows.folds(), fold_models, strict=True) if found.any() else ():
        workspace.progress("Scoring end to end", float(np.mean(rows.fold < rows.fold[held_out][0])))
        score, scale = compile_patch_scorer(weights), sharpness(logits[~held_out], lesions.truth[~held_out])
        for row in np.flatnonzero(held_out):
            if (outline := outlines[row]) is not None:
                probabilities[row] = softmax(scale * crop_logits(score, load_example(examples[row])[0], outline))
    lesions.score(probabilities, probabilities.argmax(axis=1), found, ", end to end")

    weights, scale = averaged(fold_models), sharpness(logits, lesions.truth)
    weights |= {name: weights[name] * scale for name in ("head.weight", "head.bias")}
    return Trained(lesions.classes, weights, rows.scores.figures, lesions.settings, [question])


def largest_part(mask: Mask | None) -> Mask:
    if mask is None or not (parts := parts_of(mask)):
        raise MediaError("its mask marks no lesion inside the field of view")
    return parts[0]


def _facts(mucosa: Mucosa, mask: Mask | None, random: Generator) -> Iterator[Array]:
    yield np.r_[largest_part(mask).mean(), Encoding(mucosa.model_input()).summary]


def _crops(mucosa: Mucosa, mask: Mask | None, random: Generator) -> Iterator[Floats]:
    yield Encoding(crop_around(mucosa, largest_part(mask))).shared
    for _ in range(5):
        crop = crop_around(mucosa, largest_part(mask), MARGIN * random.uniform(0.9, 1.35))
        seen = Mucosa(crop, np.ones(crop.shape[:2], bool), mucosa.box, crop, mucosa.frame_size)
        yield Encoding(as_another_camera(seen, None, random, Variation(softest=1.6, overlays=False))[0]).shared


def _mirrored_crop(mucosa: Mucosa, mask: Mask | None, random: Generator) -> Iterator[Floats]:
    yield Encoding(mirror(crop_around(mucosa, largest_part(mask)))).shared


LABELS = Labels(
    lambda label: (
        bool(re.fullmatch(r"[a-z][a-z0-9 -]{0,39}", label)) and label not in (INDETERMINATE, patch_method.BACKGROUND)
    ),
    "the name of one class, in up to 40 letters, digits, spaces and hyphens",
)
RECIPE = Recipe(
    "The histology of one lesion. The encoder's last four blocks are tuned, a crop and its mirror image are averaged, "
    "and the probabilities are calibrated out of fold. The weights are the mean of the fold models, which the figures "
    "describe. End-to-end figures are over the lesions that the lesion model found out of fold.",
    LABELS,
    train_on_crops,
    f"A square {MARGIN} times the lesion's longer side, resized to 224 x 224 RGB, through DINOv2-small as a MONAI ViT.",
)
