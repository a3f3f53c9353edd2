"""Capsule cleansing (Nam et al., 2021)."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import softmax
from sklearn.metrics import roc_curve
from torch import Tensor

from analyzers.cleansing.coverage_recipes import LABELS, score_frames
from analyzers.cleansing.models import SCORES, lens_view, network_input
from analyzers.datasets.manifest import Example, Labels
from analyzers.errors import ManifestError
from analyzers.models.heads import within_classes
from analyzers.models.published import at_least_from
from analyzers.models.published_networks import CellResNet
from analyzers.training import ordinal
from analyzers.training.features import Schedule, Workspace
from analyzers.training.folds import Rows
from analyzers.training.published.inputs import SHIPPED
from analyzers.training.published.method import Method, Phase, Pictures, every_row
from analyzers.training.published.transforms import turned
from analyzers.training.recipe import Recipe, Trained
from analyzers.validation.metrics import Array, auroc
from analyzers.validation.questions import Question

_VERDICTS = ("inadequate", "adequate")
"""Labels of whole recordings. They do not train, and set the cut-off."""
_NEIGHBOUR_CREDIT = 0.25


def train_two_stages(examples: list[Example], workspace: Workspace) -> Trained:
    schedule, is_frame = workspace.schedule, np.array([example.label not in _VERDICTS for example in examples])
    rows = Rows([example for example in examples if example.label not in _VERDICTS])
    scale, targets = ordinal.Scale(rows, SCORES), np.zeros((len(examples), len(SCORES)), np.float32)
    targets[is_frame] = ordinal.per_class(scale.targets)
    views = workspace.features(
        examples,
        f"gray-s-b-{schedule.side}",
        lambda mucosa, *_: [network_input(lens_view(mucosa.native, (0, 0, 1, 1), schedule.side), "two-stage")],
    )
    method = Method(
        network=lambda: CellResNet(schedule.depth, len(SCORES)).from_imagenet(),
        transform=turned,
        sampler=every_row,
        loss=tolerant_loss,
        phases=[
            Phase(schedule.epochs, lambda network: torch.optim.RMSprop(network.head.parameters(), 1e-3)),
            Phase(schedule.epochs, lambda network: torch.optim.RMSprop(network.parameters(), 1e-5)),
        ],
        batch=32,
        patience=5,
    )
    pictures = Pictures(lambda row: views[row][0].astype(np.uint8), targets, Rows(examples).fold, is_frame)
    cells, weights = method.cross_validate(pictures, "cleansing", workspace)
    at_least = within_classes(at_least_from(softmax(cells.mean(axis=1), axis=1)), SCORES, scale.classes)
    question = score_frames(rows, scale, at_least[is_frame])
    trained = Trained(scale.classes, weights, rows.scores.figures, {}, [question])
    if not is_frame.all():
        recorded = [example for example in examples if example.label in _VERDICTS]
        _add_cut_off(trained, recorded, 1 + (at_least[~is_frame] > 0.5).sum(axis=1))
    return trained


def tolerant_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy, in which a neighbouring score is partly right."""
    padded = torch.nn.functional.pad(targets, (1, 1))
    credit = (targets + _NEIGHBOUR_CREDIT * (padded[:, :-2] + padded[:, 2:])).clamp(max=1)
    return -(logits.log_softmax(dim=1) + credit.log()).logsumexp(dim=1).mean()


def _add_cut_off(trained: Trained, frames: Sequence[Example], scores: Array) -> None:
    _, first, recording = np.unique([frame.case for frame in frames], return_index=True, return_inverse=True)
    recordings, means = [frames[index] for index in first], np.bincount(recording, scores) / np.bincount(recording)
    rows = Rows(recordings)
    adequate = rows.label == "adequate"
    if min(len(set(rows.fold[side])) for side in (adequate, ~adequate)) < 2:
        raise ManifestError("a cut-off needs adequate and inadequate recordings, each in two folds or more")

    def cut_off(among: Array) -> float:
        """The cut-off by Youden's index, halfway down to the next recording."""
        false, true, limits = roc_curve(adequate[among], means[among], drop_intermediate=False)
        best = 1 + int(np.argmax((true - false)[1:]))
        return float(limits[best : best + 2].mean())

    passes = rows.cross_fit(lambda fit, use: means[use] >= cut_off(fit))
    rows.scores.add("AUROC of the mean score for adequacy", auroc, adequate, means, rows.all)
    rows.scores.add_mean("Recordings that the cut-off judges rightly", passes == adequate, rows.all)
    trained.figures.update(rows.scores.figures)
    trained.settings["cut_off"] = round(cut_off(rows.all), 2)
    trained.questions.append(
        Question.yes_or_no("Adequate recording", recordings, adequate, passes, means / 5, is_probability=False)
    )


TWO_STAGE = Recipe(
    "The cleansing score of a capsule frame, from 1 to 5, by a ResNet with ImageNet weights. RMSProp trains the head "
    "at 0.001 and then all layers at 0.00001, for `epochs` each. A neighbouring score counts as a quarter right. "
    "Recordings labelled adequate or inadequate set the cut-off, from the ROC of their mean scores." + SHIPPED,
    Labels(
        lambda label: LABELS.accepts(label) or label in _VERDICTS,
        f"{LABELS.description}, adequate or inadequate",
        LABELS.classes,
    ),
    train_two_stages,
    "The round field of view at `side` pixels, as gray, HSV-S and Lab-b.",
    Schedule(side=224, epochs=20, depth=50),
)
