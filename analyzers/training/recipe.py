"""What every task's recipe takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, field

from analyzers.models.card import Figure
from analyzers.models.folder import Weights
from analyzers.training.features import Workspace
from analyzers.training.manifest import Example, Labels

MUCOSA_INPUT = (
    "The field of view with borders, insets and text blacked out, stretched to 224 x 224 RGB, "
    "through DINOv2-small as a MONAI ViT."
)


@dataclass(frozen=True)
class Trained:
    classes: list[str]
    weights: Weights
    figures: dict[str, Figure]
    settings: dict[str, float] = field(default_factory=dict)


def one_of(*labels: str) -> Labels:
    return Labels(labels.__contains__, f"one of {', '.join(labels)}")


@dataclass(frozen=True)
class Recipe:
    description: str
    labels: Labels
    train: Callable[[list[Example], Workspace], Trained]
    preprocessing: str = MUCOSA_INPUT
