"""Training views of capsule frames. Public data have few dirty ones, so dirt is laid over clean frames."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit, logit

from analyzers.cleansing.models import LENS, SIDE
from analyzers.media.frames import Picture
from analyzers.training.augment import blotches

MOST_HIDDEN = np.array([0.75, 0.5, 0.25, 0.1])
"""The largest hidden share that still earns a score of 2, 3, 4 and 5."""
_HIDDEN_IN_DIRTY_FRAME = 0.92


def varied(view: Picture, random: Generator) -> Picture:
    """The view turned and recoloured, and never cropped, which would change the share that is hidden."""
    picture = _turned(view, random, random.uniform(1, 1.06)).astype(np.float32) / 255
    grey = picture.mean(axis=2, keepdims=True)
    picture = np.clip(grey + (picture - grey) * random.uniform(0.75, 1.2), 0, 1) ** np.float32(
        random.uniform(0.8, 1.25)
    )
    picture *= (random.uniform(0.8, 1.2) * random.uniform(0.93, 1.07, 3)).astype(np.float32)
    if random.random() < 0.3:
        picture = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.3, 0.7))
    return np.asarray(np.clip(picture * 255, 0, 255), np.uint8)


def soiled(clean: Picture, dirty: Picture | None, random: Generator) -> tuple[Picture, NDArray[np.float32]]:
    """Cover a known share with real foam and debris, or with murk. Returns the view and P(>= 2) to P(>= 5)."""
    field = blotches(random, int(random.integers(2, 5)), SIDE) + 0.2 * blotches(random, 12, SIDE)
    edge = np.quantile(field[LENS], 1 - random.uniform(0.1, 1))
    if dirty is None:
        opacity, layer, hides = expit((field - edge) * 7), _murk(clean, random), 1.0
    else:
        opacity, layer, hides = (
            expit((field - edge) * 16),
            _turned(dirty, random, random.uniform(1.1, 1.6)),
            _HIDDEN_IN_DIRTY_FRAME,
        )
    view = np.asarray(clean + opacity[..., None] * (layer.astype(np.float32) - clean), np.uint8)
    hidden = 0.02 + 0.97 * hides * float(opacity[LENS].mean())
    return view, expit(6 * (logit(MOST_HIDDEN) - logit(hidden))).astype(np.float32)


def _murk(clean: Picture, random: Generator) -> Picture:
    """Turbid bile: yellow to green, with a trace of the scene's light and some specks."""
    light = cv2.GaussianBlur(clean.mean(axis=2).astype(np.float32), (0, 0), 12) / (clean.mean() + 1)
    green = random.uniform(55, 150)
    colour = np.array([green * random.uniform(0.9, 1.22), green, green * random.uniform(0.1, 0.45)])
    texture = (
        0.5 + 0.5 * light + 0.07 * blotches(random, 9, SIDE) + 0.2 * np.maximum(0, blotches(random, 48, SIDE) - 1.3)
    )
    return np.asarray(np.clip(texture[..., None] * colour, 0, 255), np.uint8)


def _turned(view: Picture, random: Generator, zoom: float) -> Picture:
    turn = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), random.uniform(0, 360), zoom)
    source = np.ascontiguousarray(view[:, ::-1]) if random.random() < 0.5 else view
    return np.asarray(
        cv2.warpAffine(source, turn, (SIDE, SIDE), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT), np.uint8
    )
