"""The head that marks what hides the mucosa: stool, turbid fluid and foam."""

import cv2
import numpy as np
from scipy.special import expit

from analyzers.media.frames import Picture
from analyzers.models.folder import Weights
from analyzers.models.runtime import Floats
from analyzers.models.shapes import GRID

COLOURS = 4


def patch_colours(model_input: Picture) -> Floats:
    """Each patch's mean L, a and b, and then the share of it that is not blacked out."""
    lit = (model_input.max(axis=2, keepdims=True) > 0).astype(np.float32)
    lab = cv2.cvtColor(model_input, cv2.COLOR_RGB2Lab) - np.array([0, 128, 128], np.float32)
    means = cv2.resize(np.dstack([lab * lit, lit]), (GRID, GRID), interpolation=cv2.INTER_AREA).reshape(-1, COLOURS)
    return np.hstack([means[:, :3] / np.maximum(means[:, 3:], 1e-3), means[:, 3:]], dtype=np.float32)


def in_view(colours: Floats) -> Floats:
    """How much each patch counts in a share of the view. Borders and the dark lumen show nothing either way."""
    return np.asarray(colours[:, 3] * np.clip(colours[:, 0] / 20 - 0.5, 0, 1), np.float32)


def stool_features(patches: Floats, colours: Floats) -> Floats:
    """The tokens with each patch's colour, also against the frame's, since cameras differ in what they make pink."""
    lightness, red, yellow, _ = colours.T
    own = np.column_stack([lightness, red, yellow, np.arctan2(yellow, red + 8)])
    usual = np.average(own, axis=0, weights=in_view(colours) + 1e-6)
    return np.hstack([patches, own, own - usual], dtype=np.float32)


def stool_probabilities(weights: Weights, features: Floats) -> Floats:
    """The probability that each patch is hidden."""
    hidden_layer = np.maximum(0, features @ weights["first.weight"] + weights["first.bias"])
    return np.asarray(expit(hidden_layer @ weights["last.weight"] + weights["last.bias"])[:, 0], np.float32)


def hidden_share(probabilities: Floats, colours: Floats) -> float:
    return float(np.average(probabilities > 0.5, weights=in_view(colours) + 1e-6))
