"""Recipes for the patch method of doi:10.1038/s41598-023-34750-3, with a head on the encoder or with a ResNet."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from scipy.special import softmax

from analyzers.datasets.manifest import Example
from analyzers.errors import ManifestError
from analyzers.media.frames import Mask, Picture
from analyzers.media.mucosa import Mucosa
from analyzers.models.heads import linear_logits
from analyzers.models.published_networks import CellResNet
from analyzers.polyps import patch_method
from analyzers.polyps.histology_recipe import LABELS, Lesions, largest_part
from analyzers.polyps.patch_method import Corner, Region
from analyzers.training.features import Schedule, Workspace, load_example
from analyzers.training.probe import regression, sharpness
from analyzers.training.published.inputs import SHIPPED
from analyzers.training.published.method import Draw, Method, Phase, Pictures, best_of, cells_of, every_row
from analyzers.training.published.transforms import turned
from analyzers.training.recipe import Recipe, Trained
from analyzers.utilities.parallel import in_parallel
from analyzers.validation.metrics import Array

_BACKGROUND_PATCHES, _LESION_PATCHES = 3, 10
"""The patches kept of one picture.

A large lesion has a hundred patches, which must not outvote a hundred small lesions.
"""
_EPOCH_PATCHES_A_LESION = 4

Describe = Callable[[Region, Corner], Array]


class _Patches:
    """Some patches of each lesion and of the mucosa around it. A patch is in its lesion's fold."""

    def __init__(self, examples: list[Example], workspace: Workspace, name: str, describe: Describe) -> None:
        self.lesions, self._workspace, self._describe = Lesions(examples, workspace), workspace, describe
        self._tables, rows = workspace.features(examples, name, partial(_drawn, describe)), self.lesions.rows
        kinds = [table[1:][:, :2] > 0 for table in self._tables]
        self.owner = np.repeat(np.arange(len(kinds)), [len(kind) for kind in kinds])
        self._places = np.concatenate([1 + np.arange(len(kind)) for kind in kinds])
        on_lesion, in_focus = np.concatenate(kinds).T
        self.labels = np.where(
            on_lesion,
            np.where(in_focus, rows.label[self.owner], patch_method.BLURRED_LESION),
            np.where(in_focus, patch_method.BACKGROUND, patch_method.BLURRED_BACKGROUND),
        )
        self.fold, self.classes = rows.fold[self.owner], sorted(set(map(str, self.labels)))
        if missing := [name for name in self.lesions.classes if len(set(self.fold[self.labels == name])) < 2]:
            raise ManifestError(f"the label {missing[0]!r} has usable patches in fewer than two folds")
        self._verdicts = np.zeros((len(examples), 1 + len(self.lesions.classes)))

    def __getitem__(self, patch: int) -> Array:
        return self._tables[int(self.owner[patch])][int(self._places[patch])][2:]

    def judge(self, fold: int, logits_of: Callable[[Array], Array], classes: Sequence[str]) -> None:
        """Judge each lesion of a fold, from all of its patches, as the node does."""

        def described(row: int) -> tuple[int, Region, list[Corner], Array]:
            mucosa, mask = load_example(self.lesions.rows.examples[row])
            corners = (region := Region.around(mucosa, largest_part(mask))).lesion_patches()
            return row, region, corners, np.array([self._describe(region, corner) for corner in corners])

        members = np.flatnonzero(self.lesions.rows.fold == fold).tolist()
        for done, (row, region, corners, patches) in enumerate(in_parallel(described, members)):
            self._workspace.progress(f"Scoring the lesions of fold {fold}", done / len(members))
            probabilities = softmax(logits_of(patches), axis=1) if corners else np.zeros((0, len(classes)), np.float32)
            choice, shares = patch_method.judge(region, corners, probabilities, classes)
            self._verdicts[row] = [self.lesions.classes.index(choice) if choice else -1, *np.log(shares)]

    def trained(self, weights: dict[str, Array]) -> Trained:
        lesions, logits = self.lesions, self._verdicts[:, 1:]
        question = lesions.score(lesions.calibrate(logits), self._verdicts[:, 0].astype(int), lesions.rows.all)
        settings = lesions.settings | {"sharpness": sharpness(logits, lesions.truth)}
        absent = [name for name in patch_method.NOT_HISTOLOGY if name not in self.classes]
        return Trained(self.classes, weights, lesions.rows.scores.figures, settings, [question], absent)


def train_head(examples: list[Example], workspace: Workspace) -> Trained:
    patches = _Patches(examples, workspace, "patch-features", Region.features)
    features = np.array([patches[patch] for patch in range(len(patches.labels))])
    for fold, _ in patches.lesions.rows.folds():
        labels = patches.labels[others := patches.fold != fold]
        patches.judge(fold, partial(linear_logits, regression(features[others], labels)), sorted(set(map(str, labels))))
    return patches.trained(regression(features, patches.labels))


def train_resnet(examples: list[Example], workspace: Workspace) -> Trained:
    schedule = workspace.schedule
    shape = schedule.side, schedule.side, 3
    patches = _Patches(examples, workspace, f"patch-pixels-{schedule.side}", partial(Region.pixels, side=schedule.side))

    def load(patch: int) -> Picture:
        return patches[patch].astype(np.uint8).reshape(shape)

    def some_patches(pictures: Pictures, rows: Array, random: Generator) -> list[Draw]:
        count = _EPOCH_PATCHES_A_LESION * len(set(patches.owner[rows]))
        return every_row(pictures, random.permutation(rows)[: max(64, count)], random)

    method = Method(
        network=lambda: CellResNet(schedule.depth, len(patches.classes)).from_imagenet(),
        transform=turned,
        sampler=some_patches,
        loss=torch.nn.functional.cross_entropy,
        phases=[Phase(schedule.epochs, lambda network: torch.optim.Adam(network.parameters(), 3e-4, fused=True), 0.9)],
        batch=256,
        patience=10,
    )
    targets = (patches.labels[:, None] == patches.classes).astype(np.float32)
    pictures, candidates = Pictures(load, targets, patches.fold, np.ones(len(targets), bool)), []
    for held_out, network, weights in method.fold_models(pictures, "patches", workspace):
        patches.judge(patches.fold[held_out][0], partial(_logits_of, network), patches.classes)
        candidates.append(weights)
    return patches.trained(best_of(candidates))


def _logits_of(network: torch.nn.Module, patches: Array) -> Array:
    return np.asarray(cells_of(network, patches).mean(axis=1))


def _drawn(describe: Describe, mucosa: Mucosa, mask: Mask | None, random: Generator) -> Iterator[Array]:
    """A row for each patch: whether it is on the lesion, whether it is in focus, and its description."""
    region = Region.around(mucosa, largest_part(mask))
    yield np.zeros(2 + describe(region, (0, 0)).size)  # So that a lesion without a usable patch still has a table.
    kinds = (1, region.lesion_patches(), _LESION_PATCHES), (0, region.background_patches(), _BACKGROUND_PATCHES)
    for on_lesion, corners, most in kinds:
        for corner in random.permutation(corners)[:most].tolist():
            yield np.r_[on_lesion, region.is_in_focus(corner), describe(region, corner).ravel()]


_METHOD = (
    "The histology of one lesion by the patch method: {} classifies each patch as a histology, as background, or as "
    "either out of focus. The class whose patches best overlap the lesion wins. A win for background is indeterminate."
)
_INPUT = (
    f"The lesion, enlarged to at least {patch_method.ENLARGED_SIDE} pixels, in patches of 128 at a stride of 32 "
    f"that are at least {patch_method.LEAST_OVERLAP:.0%} lesion, at most 10% blackout and at most 5% halation."
)
WITH_HEAD = Recipe(_METHOD.format("a logistic head on the frozen encoder"), LABELS, train_head, _INPUT)
WITH_RESNET = Recipe(
    _METHOD.format("a ResNet") + " Unlike the paper, it starts from ImageNet weights, and Adam at 0.0003." + SHIPPED,
    LABELS,
    train_resnet,
    f"{_INPUT} Each is resized to `side` pixels.",
    Schedule(side=128, epochs=50, depth=50),
)
