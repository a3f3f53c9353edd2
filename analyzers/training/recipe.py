"""What every task's recipe takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, field

from analyzers.datasets.manifest import Example, Labels
from analyzers.models.card import Figure
from analyzers.models.folder import Weights
from analyzers.training.features import Schedule, Workspace
from analyzers.validation.questions import Question

MUCOSA_INPUT = (
    "The field of view with borders, insets and text blacked out, stretched to 224 x 224 RGB, "
    "through DINOv2-small as a MONAI ViT."
)


@dataclass(frozen=True)
class HeldOut:
    """A model that never saw some of the rows, with what was chosen without them."""

    weights: Weights
    settings: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Trained:
    classes: list[str]
    weights: Weights
    figures: dict[str, Figure]
    settings: dict[str, float] = field(default_factory=dict)
    questions: list[Question] = field(default_factory=list)
    """The answers out of fold."""
    absent: list[str] = field(default_factory=list)
    illustrations: list[tuple[str, bytes]] = field(default_factory=list)
    held_out: dict[str, HeldOut] = field(default_factory=dict)
    """The model of each split, so that whole studies can be scored out of fold."""


def one_of(*labels: str, classes: tuple[str, ...] = ()) -> Labels:
    return Labels(labels.__contains__, f"one of {', '.join(labels)}", classes)


@dataclass(frozen=True)
class Recipe:
    description: str
    labels: Labels
    train: Callable[[list[Example], Workspace], Trained]
    preprocessing: str = MUCOSA_INPUT
    schedule: Schedule = field(default_factory=Schedule)
    can_leave_out_sources: bool = False
