"""Logistic regression on the frozen encoder, cross-validated and calibrated."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from analyzers.datasets.manifest import Example
from analyzers.media.frames import Mask, Picture
from analyzers.media.mucosa import Mucosa
from analyzers.models.encoder import Encoding
from analyzers.models.folder import Weights
from analyzers.models.heads import linear_logits
from analyzers.models.runtime import Floats
from analyzers.training.augment import as_another_camera
from analyzers.training.features import Workspace
from analyzers.training.folds import Rows, require_classes
from analyzers.validation.metrics import Array

Synthesis = Callable[[Mucosa, Generator], Picture]
_MOST_SYNTHETIC = 400


@dataclass(frozen=True)
class Synthetic:
    """Pictures of a class that real data lack, each made from a real one and kept in its fold. Never scored."""

    label: str
    features: Array
    fold: Array


@dataclass(frozen=True)
class Probe:
    classes: list[str]
    weights: Weights
    out_of_fold: Array
    """The probabilities, rows x classes."""

    def probability_of(self, label: str) -> Array:
        return self.out_of_fold[:, self.classes.index(label)]


def summaries(examples: Sequence[Example], workspace: Workspace) -> Array:
    """The encoder's summaries, rows x views x features."""
    return np.array([views[:] for views in workspace.features(examples, "summary", _summary_views)])


def synthesize(label: str, synthesis: Synthesis, examples: Sequence[Example], workspace: Workspace) -> Synthetic:
    chosen = examples[:: len(examples) // _MOST_SYNTHETIC + 1]
    found = workspace.features(chosen, synthesis.__name__, partial(_synthetic_view, synthesis))
    return Synthetic(label, np.array([views[0] for views in found]), np.array([example.fold for example in chosen]))


def fit_probe(rows: Rows, features: Array, synthetic: Sequence[Synthetic] = ()) -> Probe:
    classes = sorted({*map(str, rows.label), *(extra.label for extra in synthetic)})
    views = features.shape[1]
    inputs = np.concatenate([features.reshape(-1, features.shape[2]), *(extra.features for extra in synthetic)])
    labels = np.concatenate([rows.label.repeat(views), *([extra.label] * len(extra.fold) for extra in synthetic)])
    folds = np.concatenate([rows.fold.repeat(views), *(extra.fold for extra in synthetic)])
    require_classes(labels, folds)

    def logits_of(_: Array, held_out: Array) -> Array:
        others = folds != rows.fold[held_out][0]
        return linear_logits(regression(inputs[others], labels[others]), features[held_out, 0])

    logits, truth = rows.cross_fit(logits_of), np.searchsorted(classes, rows.label)
    probabilities = rows.cross_fit(lambda fit, use: softmax(logits[use] * sharpness(logits[fit], truth[fit]), axis=1))
    scale = np.float32(sharpness(logits, truth))
    weights = {name: array * scale for name, array in regression(inputs, labels).items()}
    return Probe(classes, weights, probabilities)


def regression(inputs: Array, labels: Array) -> Weights:
    scaler = StandardScaler().fit(inputs)
    model = LogisticRegression(C=0.01, class_weight="balanced", max_iter=500)
    model.fit(scaler.transform(inputs), labels)
    weight = model.coef_ / scaler.scale_
    bias = model.intercept_ - weight @ scaler.mean_
    if len(bias) == 1:
        weight, bias = np.concatenate([0 * weight, weight]), np.concatenate([[0], bias])
    return {"weight": weight.astype(np.float32), "bias": bias.astype(np.float32)}


def sharpness(logits: Array, truth: Array) -> float:
    """Temperature scaling. The bound keeps a set without errors from making the model certain of everything."""

    def loss(scale: float) -> float:
        return float(-log_softmax(scale * logits, axis=1)[np.arange(len(truth)), truth].mean())

    return float(minimize_scalar(loss, bounds=(0.1, 1.5), method="bounded").x)


def _summary_views(mucosa: Mucosa, lesion: Mask | None, random: Generator) -> Iterator[Floats]:
    yield Encoding(mucosa.model_input()).summary
    for _ in range(2):
        yield Encoding(as_another_camera(mucosa, None, random)[0]).summary


def _synthetic_view(synthesis: Synthesis, mucosa: Mucosa, lesion: Mask | None, random: Generator) -> Iterator[Floats]:
    yield Encoding(synthesis(mucosa, random)).summary
