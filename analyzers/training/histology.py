"""Two histology recipes for any list of classes: a tuned tail on the lesion's crop, and the paper's patches."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from scipy.special import softmax

from analyzers import patch_method
from analyzers.errors import ManifestError, MediaError
from analyzers.histology import INDETERMINATE
from analyzers.histology_models import crop_logits
from analyzers.lesion_crop import MARGIN, crop_around
from analyzers.looks import view_of
from analyzers.media.frames import Mask
from analyzers.media.mucosa import Mucosa
from analyzers.models.encoder import Encoding, mirror
from analyzers.models.folder import ModelChoice, load_model
from analyzers.models.heads import compile_patch_scorer, linear_logits
from analyzers.models.runtime import Floats
from analyzers.models.shapes import WIDTH
from analyzers.outlines import parts_of
from analyzers.training.augment import as_another_camera
from analyzers.training.features import Workspace, load_example
from analyzers.training.folds import Rows, require_classes
from analyzers.training.manifest import Example, Labels
from analyzers.training.metrics import Array, accuracy, auroc, calibration_error
from analyzers.training.probe import regression, sharpness
from analyzers.training.recipe import Recipe, Trained
from analyzers.training.tail_classifier import TailTask
from analyzers.training.tuning import averaged

CONFIDENT = 0.8
_SPELLING = {name.lower(): name for name in ("LGD", "HGD", "SMs", "SMd")}
_SMALL_LESION = 0.02
"""Share of the field of view. Size gives histology away, so small lesions are also scored alone."""
_BACKGROUND_PATCHES, _LESION_PATCHES = 3, 10


class _Lesions:
    """Each row is the largest lesion of its picture."""

    def __init__(self, examples: list[Example], workspace: Workspace) -> None:
        if unmasked := [example.file for example in examples if example.mask is None]:
            raise ManifestError(f"{unmasked[0]} has no mask, which histology needs")
        self.rows = Rows([replace(example, label=_SPELLING.get(example.label, example.label)) for example in examples])
        require_classes(self.rows.label, self.rows.fold)
        self.classes = sorted(set(map(str, self.rows.label)))
        self.truth = np.searchsorted(self.classes, self.rows.label)
        facts = np.array([views[0] for views in workspace.features(examples, "lesion-facts", _facts)])
        self.size = facts[:, 0]
        model = load_model(ModelChoice().view, "view")
        seen = Counter(view_of(model, summary) for summary in facts[:, 1:])
        self.settings = {f"share of {view}": seen[view] / len(examples) for view in ("white-light", "enhanced-light")}
        self.settings["threshold"] = CONFIDENT

    def calibrate(self, logits: Array) -> Array:
        return self.rows.cross_fit(
            lambda fit, use: softmax(logits[use] * sharpness(logits[fit], self.truth[fit]), axis=1)
        )

    def score(self, probabilities: Array, chosen: Array, among: Array, suffix: str = "") -> None:
        """`chosen` is -1 where the method gave no class."""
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


def train_on_crops(examples: list[Example], workspace: Workspace) -> Trained:
    lesions = _Lesions(examples, workspace)
    rows, targets = lesions.rows, np.eye(len(lesions.classes), dtype=np.float32)[lesions.truth]
    views = workspace.features(examples, "crops", _crops)
    mirrored = workspace.features(examples, "mirrored-crops", _mirrored_crop)
    task = TailTask(rows, views, mirrored, targets, torch.nn.functional.cross_entropy)
    logits, fold_models = task.cross_validate(workspace)
    probabilities = lesions.calibrate(logits)
    lesions.score(probabilities, probabilities.argmax(axis=1), rows.all)
    if len(lesions.classes) == 2:
        rows.scores.add(f"AUROC of size alone, {lesions.classes[0]}", auroc, lesions.truth == 0, lesions.size, rows.all)

    # End to end: on outlines that the lesion model drew out of fold, if it was trained with the same cache.
    outlines = [workspace.kept_outline(example) for example in examples]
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
    return Trained(lesions.classes, weights, rows.scores.figures, lesions.settings)


def train_on_patches(examples: list[Example], workspace: Workspace) -> Trained:
    lesions = _Lesions(examples, workspace)
    rows, tables = lesions.rows, [views[:] for views in workspace.features(examples, "patches", _patches)]
    random = np.random.default_rng(workspace.seed)
    # A large lesion has a hundred patches, which must not outvote a hundred small lesions.
    drawn = [
        np.vstack([random.permutation(_on_lesion(table))[:_LESION_PATCHES], table[table[:, 2] == 0]])
        for table in tables
    ]
    patches, owner = np.vstack(drawn), np.repeat(np.arange(len(tables)), [len(table) for table in drawn])
    on_lesion, in_focus = patches[:, 2] == 1, patches[:, 3] == 1
    labels = np.where(
        on_lesion,
        np.where(in_focus, rows.label[owner], patch_method.BLURRED_LESION),
        np.where(in_focus, patch_method.BACKGROUND, patch_method.BLURRED_BACKGROUND),
    )
    if missing := [name for name in lesions.classes if len(set(rows.fold[owner[labels == name]])) < 2]:
        raise ManifestError(f"the label {missing[0]!r} has usable patches in fewer than two folds")

    def judged(training: Array, held_out: Array) -> Array:
        workspace.progress("Scoring lesions", float(np.mean(rows.fold < rows.fold[held_out][0])))
        weights = regression(patches[training[owner], 4:], labels[training[owner]])
        classes, verdicts = sorted(set(map(str, labels[training[owner]]))), []
        for row in np.flatnonzero(held_out):
            mucosa, mask = load_example(examples[row])
            table, region = _on_lesion(tables[row]), patch_method.Region.around(mucosa, _largest(mask))
            corners = [(int(top), int(left)) for top, left in table[:, :2]]
            probabilities = (
                softmax(linear_logits(weights, table[:, 4:]), axis=1)
                if corners
                else np.zeros((0, len(classes)), np.float32)
            )
            choice, shares = patch_method.judge(region, corners, probabilities, classes)
            verdicts.append([lesions.classes.index(choice) if choice else -1, *np.log(shares)])
        return np.array(verdicts)

    verdicts = rows.cross_fit(judged)
    lesions.score(lesions.calibrate(verdicts[:, 1:]), verdicts[:, 0].astype(int), rows.all)
    settings = lesions.settings | {"sharpness": sharpness(verdicts[:, 1:], lesions.truth)}
    return Trained(sorted(set(map(str, labels))), regression(patches[:, 4:], labels), rows.scores.figures, settings)


def _largest(mask: Mask | None) -> Mask:
    if mask is None or not (parts := parts_of(mask)):
        raise MediaError("its mask marks no lesion inside the field of view")
    return parts[0]


def _facts(mucosa: Mucosa, mask: Mask | None, random: Generator) -> Iterator[Array]:
    yield np.r_[_largest(mask).mean(), Encoding(mucosa.model_input()).summary]


def _crops(mucosa: Mucosa, mask: Mask | None, random: Generator) -> Iterator[Floats]:
    yield Encoding(crop_around(mucosa, _largest(mask))).shared
    for _ in range(5):
        crop = crop_around(mucosa, _largest(mask), MARGIN * random.uniform(0.9, 1.35))
        seen = Mucosa(crop, np.ones(crop.shape[:2], bool), mucosa.box, crop, mucosa.frame_size)
        yield Encoding(as_another_camera(seen, None, random, softest=1.6, overlays=False)[0]).shared


def _mirrored_crop(mucosa: Mucosa, mask: Mask | None, random: Generator) -> Iterator[Floats]:
    yield Encoding(mirror(crop_around(mucosa, _largest(mask)))).shared


def _patches(mucosa: Mucosa, mask: Mask | None, random: Generator) -> Iterator[Array]:
    """A row for each patch: top, left, 1 on the lesion or 0 off it, whether it is in focus, and its features."""
    region = patch_method.Region.around(mucosa, _largest(mask))
    background = random.permutation(region.background_patches())[:_BACKGROUND_PATCHES].tolist()
    yield np.full(4 + 3 * WIDTH, -1)  # So that a lesion without a usable patch still has a table.
    for on_lesion, corners in ((1, region.lesion_patches()), (0, background)):
        for corner in corners:
            yield np.r_[corner, on_lesion, region.is_in_focus(corner), region.features(corner)]


def _on_lesion(table: Array) -> Array:
    return np.asarray(table[table[:, 2] == 1])


_LABELS = Labels(
    lambda label: (
        bool(re.fullmatch(r"[a-z][a-z0-9 -]{0,39}", label)) and label not in (INDETERMINATE, patch_method.BACKGROUND)
    ),
    "the name of one class, in up to 40 letters, digits, spaces and hyphens",
)
CROP_RECIPE = Recipe(
    "The histology of one lesion. The encoder's last four blocks are tuned, a crop and its mirror image are averaged, "
    "and the probabilities are calibrated out of fold. The weights are the mean of the fold models, which the figures "
    "describe. End-to-end figures are over the lesions that the lesion model found out of fold.",
    _LABELS,
    train_on_crops,
    f"A square {MARGIN} times the lesion's longer side, resized to 224 x 224 RGB, through DINOv2-small as a MONAI ViT.",
)
PATCH_RECIPE = Recipe(
    "The histology of one lesion by the patch method: a logistic head on the frozen encoder classifies each patch, "
    "and the class whose patches best overlap the lesion wins. A win for background is indeterminate.",
    _LABELS,
    train_on_patches,
    f"The lesion, enlarged to at least {patch_method.ENLARGED_SIDE} pixels, in patches of 128 at a stride of 32 "
    f"that are at least {patch_method.LEAST_OVERLAP:.0%} lesion, at most 10% blackout and at most 5% halation.",
)
