"""Feed and run the networks of the published recipes, in training as in service."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from analyzers.media.frames import Picture
from analyzers.models.folder import Model, Weights
from analyzers.models.runtime import Compiled, Floats, compile_network

if TYPE_CHECKING:
    from torch import nn


def equalized(picture: Picture) -> Picture:
    """The picture after CLAHE on lightness alone, which keeps the colours. What was blacked out stays so."""
    lab = cv2.cvtColor(picture, cv2.COLOR_RGB2Lab)
    lab[..., 0] = cv2.createCLAHE(2.0, (8, 8)).apply(lab[..., 0])
    return np.asarray(cv2.cvtColor(lab, cv2.COLOR_Lab2RGB) * picture.any(axis=2, keepdims=True), np.uint8)


def side_of(model: Model) -> int:
    return int(model.card.settings["side"])


def build_network(model: Model, part: str = "") -> "nn.Module":
    """The model's network. `part` names one of the several networks that a folder may hold."""
    from analyzers.models.networks import with_weights
    from analyzers.models.published_networks import CellResNet, UcFormer

    weights: Weights = {
        name.removeprefix(part): array for name, array in model.weights.items() if name.startswith(part)
    }
    if depth := model.card.settings.get("depth"):
        return with_weights(CellResNet(int(depth), len(weights["head.bias"])), weights).eval()
    return with_weights(UcFormer(side_of(model)), weights).eval()


def compile_published(model: Model, part: str = "") -> Compiled:
    """The compiled network, from a picture to cells x logits."""
    shape = side_of(model), side_of(model), 3
    return compile_network(lambda: build_network(model, part), shape, f"{model.identity.sha256} {part}")


def as_square(cells: Floats) -> Floats:
    side = round(len(cells) ** 0.5)
    return cells.reshape(side, side, *cells.shape[1:])


def at_least_from(probabilities: Floats) -> Floats:
    """The probability of each threshold, from each grade's along the last axis."""
    return np.asarray(np.clip(1 - np.cumsum(probabilities, axis=-1)[..., :-1], 0, 1), np.float32)
