"""The small models that read the shared encoder."""

from collections.abc import Sequence
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import expit, softmax

from analyzers.models.folder import Model, Weights
from analyzers.models.runtime import Compiled, Floats, compile_network
from analyzers.models.shapes import TOKENS, WIDTH

if TYPE_CHECKING:
    from torch import nn

_scorers: WeakKeyDictionary[Model, Compiled] = WeakKeyDictionary()


def class_probabilities(model: Model, summary: Floats) -> dict[str, float]:
    return dict(zip(model.card.classes, softmax(linear_logits(model.weights, summary)).tolist(), strict=True))


def linear_logits(weights: Weights, features: Floats) -> Floats:
    logits: Floats = features @ weights["weight"].T + weights["bias"]
    return logits


def familiarity(prototypes: Floats, summary: Floats) -> Floats:
    """The class token's cosine to the nearest kind of picture seen in training."""
    token = summary[..., :WIDTH]
    nearest: Floats = (token @ prototypes.T).max(axis=-1) / np.linalg.norm(token, axis=-1)
    return nearest


def patch_scorer(model: Model) -> Compiled:
    """The model's tuned tail, compiled once for all who use it."""
    if model not in _scorers:
        _scorers.setdefault(model, compile_patch_scorer(model.weights, model.identity.sha256))
    return _scorers[model]


def compile_patch_scorer(weights: Weights, cache_key: str = "") -> Compiled:
    def build() -> "nn.Module":
        from analyzers.models.networks import PatchScorer, with_weights

        return with_weights(PatchScorer(len(weights["head.bias"])), weights)

    return compile_network(build, (TOKENS, WIDTH), cache_key)


def ordered_probabilities(logits: Floats) -> Floats:
    """P(>= 1), P(>= 2) and so on from one logit a threshold. They never rise along the scale."""
    at_least: Floats = np.minimum.accumulate(expit(logits), axis=-1)
    return at_least


def within_classes(at_least: Floats, scale: Sequence[str], classes: Sequence[str]) -> Floats:
    """Give no probability to a grade that the model has never seen."""
    ones = np.ones_like(at_least[..., :1])
    padded = np.concatenate([ones, at_least, 0 * ones], axis=-1)
    known = [index for index, grade in enumerate(scale) if grade in classes]
    nearest_above = [next((index for index in known if index >= step), len(scale)) for step in range(1, len(scale))]
    return padded[..., [0 if index == known[0] else index for index in nearest_above]]
