"""Mayo from weak labels (Gutierrez Becker et al., 2021) and UC-former (Qi et al., 2023)."""

from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from scipy.special import softmax
from torch import Tensor
from torch.nn import functional

from analyzers.datasets.manifest import Example
from analyzers.errors import ManifestError
from analyzers.mayo.models import GRADES
from analyzers.mayo.tuned_recipe import LABELS, score_grades
from analyzers.media.frames import Picture
from analyzers.models.heads import within_classes
from analyzers.models.published import at_least_from
from analyzers.models.published_networks import CellResNet, UcFormer
from analyzers.models.shapes import PATCH_SIDE
from analyzers.training import ordinal
from analyzers.training.features import Schedule, Workspace
from analyzers.training.folds import Rows
from analyzers.training.published.inputs import MUCOSA, SHIPPED, mucosa_inputs
from analyzers.training.published.method import Draw, Method, Phase, Pictures, every_row
from analyzers.training.published.transforms import from_patch_library, jittered
from analyzers.training.recipe import Recipe, Trained
from analyzers.validation.metrics import Array, auroc

_LIBRARY_PICTURES = 8
"""The pictures of a patch library, drawn anew for each made picture, so that the library need not fit in memory."""


def train_on_weak_labels(examples: list[Example], workspace: Workspace) -> Trained:
    rows, schedule = Rows(examples), workspace.schedule
    scale = ordinal.Scale(rows, GRADES)
    method = Method(
        network=lambda: CellResNet(schedule.depth, 3).from_imagenet(),
        transform=jittered,
        sampler=every_row,
        loss=functional.binary_cross_entropy_with_logits,
        phases=[Phase(schedule.epochs, lambda network: torch.optim.Adam(network.parameters(), 3e-4, fused=True), 0.8)],
        batch=32,
        patience=10,
        merit=_mean_auroc,
    )
    pictures = Pictures(
        mucosa_inputs(examples, workspace, schedule.side, clahe=False), scale.targets, rows.fold, rows.all
    )
    cells, weights = method.cross_validate(pictures, "Mayo", workspace)
    logits = cells.mean(axis=1)
    question = score_grades(rows, scale, scale.calibrated(logits))
    return Trained(scale.classes, scale.with_calibration(weights, logits), rows.scores.figures, {}, [question])


def train_uc_former(examples: list[Example], workspace: Workspace) -> Trained:
    rows, schedule = Rows(examples), workspace.schedule
    if schedule.side % PATCH_SIDE:
        raise ManifestError(f"--side must be a multiple of {PATCH_SIDE}, the ViT's patch")
    scale = ordinal.Scale(rows, GRADES)

    def descent(network: UcFormer) -> torch.optim.Optimizer:
        parts = [
            {"params": part.parameters(), "lr": rate} for part, rate in ((network.body, 1e-3), (network.head, 0.01))
        ]
        return torch.optim.SGD(parts, momentum=0.9, weight_decay=1e-5)

    method = Method(
        network=partial(UcFormer, schedule.side),
        transform=jittered,
        sampler=_with_made_pictures,
        loss=uc_former_loss,
        phases=[Phase(schedule.epochs, descent, 0.9)],
        batch=32,
        patience=10,
        merit=lambda targets, logits: _mean_auroc(
            at_least_from(targets), at_least_from(softmax(logits[:, :4], axis=1))
        ),
    )
    load = mucosa_inputs(examples, workspace, schedule.side, clahe=True)
    pictures = Pictures(load, ordinal.per_class(scale.targets), rows.fold, rows.all)
    cells, weights = method.cross_validate(pictures, "UC-former", workspace)
    at_least = within_classes(at_least_from(softmax(cells[:, 0, :4], axis=1)), GRADES, scale.classes)
    question = score_grades(rows, scale, at_least)
    return Trained(scale.classes, weights, rows.scores.figures, {}, [question])


def uc_former_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    binary = functional.binary_cross_entropy_with_logits(outputs[:, 4], targets[:, 2:].sum(dim=1))
    return 0.5 * binary + 0.4 * functional.cross_entropy(outputs[:, :4], targets) + 0.1 * outputs[:, 5].mean()


def _with_made_pictures(pictures: Pictures, rows: Array, random: Generator) -> list[Draw]:
    """The rows, with made pictures added.

    A rare grade is filled up towards the mean size of a grade, and at most doubled.
    """

    def made(members: Array) -> Picture:
        return from_patch_library([pictures.load(row) for row in random.choice(members, _LIBRARY_PICTURES)], random)

    draws = every_row(pictures, rows, random)
    for target in np.eye(len(GRADES)):
        members = rows[(pictures.targets[rows] == target).all(axis=1)]
        draws += [(partial(made, members), target)] * min(len(members), len(rows) // len(GRADES) - len(members))
    return draws


def _mean_auroc(targets: Array, scores: Array) -> float:
    areas = [
        auroc(truth[truth != 0.5] > 0.5, score[truth != 0.5]) for truth, score in zip(targets.T, scores.T, strict=True)
    ]
    known = [area for area in areas if not np.isnan(area)]
    return float(np.mean(known)) if known else np.nan


WEAK_LABELS = Recipe(
    "The Mayo endoscopic subscore of a frame, from a ResNet with ImageNet weights and a binary output for each of "
    "the three thresholds. It stops early on the tuning fold's AUROC. Unlike the paper, the thresholds share one "
    "network, Adam starts at 0.0003, and the probabilities are calibrated out of fold." + SHIPPED,
    LABELS,
    train_on_weak_labels,
    f"{MUCOSA}.",
    Schedule(side=224, epochs=50, depth=50),
)
UC_FORMER = Recipe(
    "The Mayo endoscopic subscore of a frame, from a ViT trained with 0.5 of a binary loss, 0.4 of a four-class loss "
    "and 0.1 of a contrastive loss between patches. Rare grades get pictures made from their patch library. Unlike "
    "the paper, the ViT is DINOv2-small, whose blocks learn at a tenth of the head's rate." + SHIPPED,
    LABELS,
    train_uc_former,
    f"{MUCOSA}, with CLAHE.",
    Schedule(side=224, epochs=50),
)
