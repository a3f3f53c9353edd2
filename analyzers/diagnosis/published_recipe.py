"""ICD-10 codes from whole examinations (Buendgens et al., 2022)."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.special import expit

from analyzers.datasets.manifest import Example
from analyzers.diagnosis.declaration import LEAST_SHARE
from analyzers.diagnosis.probe_recipe import LABELS, codes_of
from analyzers.errors import ManifestError
from analyzers.frames.evidence import as_jpeg, positive_share, with_heatmap
from analyzers.media.frames import resize
from analyzers.models.published import as_square
from analyzers.models.published_networks import CellResNet
from analyzers.training.features import Schedule, Workspace
from analyzers.training.folds import Rows, require_classes
from analyzers.training.published.inputs import MUCOSA, SHIPPED, mucosa_inputs
from analyzers.training.published.method import Method, Phase, Pictures, undersampled
from analyzers.training.published.transforms import jittered
from analyzers.training.recipe import Recipe, Trained
from analyzers.utilities.thinning import evenly
from analyzers.validation.metrics import Array, auroc
from analyzers.validation.questions import Question

RARE_UP_TO, MOST_PICTURES = 60, 20
"""The limits on examinations with a code, and pictures of an examination."""
_RATE, _TOP_PICTURES = 2e-3, 6


def train_per_code(examples: list[Example], workspace: Workspace) -> Trained:
    exams: dict[str, list[Example]] = defaultdict(list)
    for example in examples:
        exams[example.case].append(example)
    counts = Counter(f"{first.examination}/{code}" for first, *_ in exams.values() for code in codes_of(first))
    if not (targets := sorted(target for target, count in counts.items() if count > RARE_UP_TO)):
        raise ManifestError(f"no code occurs in more than {RARE_UP_TO} examinations of one kind")
    examples = [example for pictures in exams.values() for example in evenly(pictures, MOST_PICTURES)]
    trained = Trained(targets, {}, {}, dict.fromkeys(targets, 0.5), absent=sorted(set(counts) - set(targets)))
    for target in targets:
        _add_code(trained, target, [found for found in examples if target.startswith(found.examination)], workspace)
    return trained


def _add_code(trained: Trained, target: str, examples: Sequence[Example], workspace: Workspace) -> None:
    (examination, code), schedule, rows = target.split("/"), workspace.schedule, Rows(examples)
    positive, name = np.array([code in codes_of(example) for example in examples]), f"{code} in {examination}"
    require_classes(np.where(positive, code, f"not {code}"), rows.fold)
    method = Method(
        network=lambda: CellResNet(schedule.depth, 1).from_imagenet(),
        transform=jittered,
        sampler=undersampled,
        loss=torch.nn.functional.binary_cross_entropy_with_logits,
        phases=[
            Phase(1, lambda network: torch.optim.AdamW(network.head.parameters(), _RATE)),
            Phase(schedule.epochs, _discriminative, 0.85),
        ],
        batch=128,
        patience=3,
    )
    load = mucosa_inputs(examples, workspace, schedule.side, clahe=True)
    pictures = Pictures(load, positive[:, None].astype(np.float32), rows.fold, rows.all)
    cells, weights = method.cross_validate(pictures, name, workspace)
    score = expit(cells.mean(axis=(1, 2)))
    rows.scores.add(f"{name}, AUROC", auroc, positive, score, ~rows.stand_in)
    trained.weights.update({f"{target}/{key}": array for key, array in weights.items()})
    trained.figures.update(rows.scores.figures)
    # An examination's score is the fraction of its pictures that are positive.
    trained.questions.append(
        replace(Question.yes_or_no(name, examples, positive, score >= 0.5, score), least_votes=LEAST_SHARE)
    )
    trained.illustrations.extend(_top_pictures(name, pictures, score, cells))


def _discriminative(network: CellResNet) -> torch.optim.Optimizer:
    parts = [*network.stages(), network.head]
    rates = np.geomspace(_RATE / 200, _RATE / 2, len(parts)).tolist()
    return torch.optim.AdamW(
        [{"params": part.parameters(), "lr": rate} for part, rate in zip(parts, rates, strict=True)]
    )


def _top_pictures(name: str, pictures: Pictures, score: Array, cells: Array) -> Iterator[tuple[str, bytes]]:
    for row in np.argsort(-score)[:_TOP_PICTURES].tolist():
        shown = with_heatmap(resize(pictures.load(row), 224, 224), positive_share(as_square(cells[row, :, 0])))
        yield f"{name}: {score[row]:.2f}, {'coded' if pictures.targets[row, 0] else 'not coded'}", as_jpeg(shown)


PER_CODE = Recipe(
    f"Which ICD-10 codes a picture suggests, with a ResNet for each code that over {RARE_UP_TO} examinations of one "
    f"kind have. It learns from up to {MOST_PICTURES} pictures of each, with the commoner answer undersampled: first "
    "the head alone, then all layers at rates that fall towards the input, until the tuning loss stops falling."
    + SHIPPED,
    LABELS,
    train_per_code,
    f"{MUCOSA}, with adaptive equalization.",
    Schedule(side=512, epochs=40, depth=18),
)
