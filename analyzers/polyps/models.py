"""The two kinds of histology model, behind one call."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from analyzers.media.frames import Mask
from analyzers.media.mucosa import Mucosa
from analyzers.models.encoder import Encoding, mirror
from analyzers.models.folder import Model
from analyzers.models.heads import linear_logits, patch_scorer
from analyzers.models.published import compile_published, side_of
from analyzers.models.runtime import Compiled, Floats
from analyzers.polyps import patch_method
from analyzers.polyps.lesion_crop import crop_around
from analyzers.polyps.patch_method import Corner, Region


@dataclass(frozen=True)
class Opinion:
    """The model's opinion on one lesion in one frame: a class with probabilities, or the reason why there is none."""

    choice: str | None = None
    probabilities: dict[str, float] | None = None
    doubt: str = ""


def histology_classifier(model: Model) -> Callable[[Mucosa, Mask], Opinion]:
    classes = model.card.classes
    if model.card.recipe != "default":
        logits_of = _patch_classifier(model)
        return lambda mucosa, lesion: _by_patches(model, logits_of, Region.around(mucosa, lesion))
    score = patch_scorer(model)

    def by_crop(mucosa: Mucosa, lesion: Mask) -> Opinion:
        logits = crop_logits(score, mucosa, lesion)
        return Opinion(classes[logits.argmax()], dict(zip(classes, softmax(logits).tolist(), strict=True)))

    return by_crop


def crop_logits(score: Compiled, mucosa: Mucosa, lesion: Mask) -> Floats:
    crop = crop_around(mucosa, lesion)
    return np.asarray(np.mean([score(Encoding(view).shared) for view in (crop, mirror(crop))], axis=(0, 1)))


def _patch_classifier(model: Model) -> Callable[[Region, Corner], Floats]:
    if model.card.recipe == "patches":
        return lambda region, corner: linear_logits(model.weights, region.features(corner))
    network, side = compile_published(model), side_of(model)
    return lambda region, corner: network(region.pixels(corner, side)).mean(axis=0)


def _by_patches(model: Model, logits_of: Callable[[Region, Corner], Floats], region: Region) -> Opinion:
    if not (corners := region.lesion_patches()):
        return Opinion(doubt="too much of it is dark or burnt out")
    logits = np.array([logits_of(region, corner) for corner in corners])
    choice, shares = patch_method.judge(region, corners, softmax(logits, axis=1), model.card.classes)
    if choice is None:
        return Opinion(doubt="its patches look like background or are out of focus")
    histologies = [name for name in model.card.classes if name not in patch_method.NOT_HISTOLOGY]
    calibrated = softmax(np.log(shares) * model.card.settings["sharpness"])
    return Opinion(choice, dict(zip(histologies, calibrated.tolist(), strict=True)))
