"""Lay real stool over training pictures. Few pictures show it, and almost none shows it on colitis."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator
from scipy.special import expit

from analyzers.datasets.manifest import Example
from analyzers.media.frames import Mask, Picture
from analyzers.media.mucosa import Mucosa
from analyzers.media.ocr import SEARCH_SIDE
from analyzers.models.folder import load_model
from analyzers.models.runtime import Floats
from analyzers.models.shapes import GRID
from analyzers.models.stool import hidden_share, in_view, stool_features, stool_probabilities
from analyzers.training.augment import WIDE, as_another_camera, blotches
from analyzers.training.features import Workspace, digest_of
from analyzers.training.views import View, encoded
from analyzers.utilities.parallel import in_parallel

LEAST_DONATED = 0.06
"""The least share of its picture that a piece of stool fills."""
_MOST_SEARCHED, _MOST_SOILED = 500, 500
_VARIATION = replace(WIDE, close_share=0.15)
Soiling = Callable[[Mucosa, Mask | None, Mucosa, Mask, Generator], tuple[Mucosa, Mask]]


@dataclass(frozen=True)
class Donor:
    example: Example
    stool: Mask


def donors_among(examples: Sequence[Example], views: Sequence[View], workspace: Workspace) -> list[Donor]:
    """The stool that the stool model finds in the yellowest of these pictures."""
    weights = load_model(workspace.helpers["stool"], "stool").weights

    def yellowness(row: int) -> float:
        colours = views[row].colours
        hue = np.arctan2(colours[:, 2], colours[:, 1] + 8)[in_view(colours) > 0.5]
        return float(np.quantile(hue, 0.93) - np.quantile(hue, 0.2)) if len(hue) else 0

    def donor(row: int) -> Donor | None:
        view = views[row]
        stool = stool_probabilities(weights, stool_features(view.encoding.patches, view.colours))
        stool *= view.cells.max(axis=1) == 0
        if hidden_share(stool - 0.3, view.colours) < LEAST_DONATED:  # Only what the model is sure of.
            return None
        return Donor(examples[row], cv2.resize(stool.reshape(GRID, GRID), (SEARCH_SIDE, SEARCH_SIDE)) > 0.7)

    searched = sorted(range(len(examples)), key=yellowness)[-_MOST_SEARCHED:]
    return [found for found in in_parallel(donor, searched) if found]


def soiled_views(examples: Sequence[Example], donors: Sequence[Donor], workspace: Workspace) -> list[list[View]]:
    """For some of the pictures, a view with one piece of stool, under which its label still holds."""
    return _views("one-piece", examples, donors, workspace, partial(soiled, pieces=1), marks_stool=False)


def hidden_views(examples: Sequence[Example], donors: Sequence[Donor], workspace: Workspace) -> list[list[View]]:
    """For some of the pictures, a view with pieces of stool and one that is coated with it. Both mark the stool."""
    in_pieces = _views("pieces", examples, donors, workspace, soiled, marks_stool=True)
    all_over = _views("coated", examples, donors, workspace, coated, marks_stool=True)
    return [[*some, *more] for some, more in zip(in_pieces, all_over, strict=True)]


def decoy_views(examples: Sequence[Example], workspace: Workspace) -> list[list[View]]:
    """For some of the clean pictures, a view coated with another's mucosa, so that a seam is no sign of stool."""
    middle = np.pad(np.ones((SEARCH_SIDE // 2, SEARCH_SIDE // 2), bool), SEARCH_SIDE // 4)
    return _views(
        "decoy", examples, [Donor(example, middle) for example in examples], workspace, coated, marks_stool=False
    )


def _views(
    name: str,
    examples: Sequence[Example],
    donors: Sequence[Donor],
    workspace: Workspace,
    soil: Soiling,
    *,
    marks_stool: bool,
) -> list[list[View]]:
    """The stool comes from the picture's own fold, so that none is seen in training and then scored."""

    def view(given: Sequence[Donor], mucosa: Mucosa, polyp: Mask | None, random: Generator) -> Iterator[Floats]:
        sizes = np.array([one.stool.mean() for one in given])
        donor = given[random.choice(len(given), p=sizes / sizes.sum())]
        covered, hidden = soil(mucosa, polyp, workspace.load(donor.example)[0], donor.stool, random)
        yield encoded(*as_another_camera(covered, hidden if marks_stool else polyp, random, _VARIATION))

    views: list[list[View]] = [[] for _ in examples]
    for fold in sorted({donor.example.fold for donor in donors}):
        given = [donor for donor in donors if donor.example.fold == fold]
        rows = [row for row in range(0, len(examples), len(examples) // _MOST_SOILED + 1) if examples[row].fold == fold]
        key = hashlib.sha256(b"".join(digest_of(one.example).encode() + one.stool.tobytes() for one in given))
        found = workspace.features(
            [examples[row] for row in rows], f"{name}-{key.hexdigest()[:12]}", partial(view, given)
        )
        for row, stored in zip(rows, found, strict=True):
            views[row].append(View(stored))
    return views


def soiled(
    mucosa: Mucosa, spared: Mask | None, donor: Mucosa, stool: Mask, random: Generator, pieces: int = 0
) -> tuple[Mucosa, Mask]:
    """The mucosa under pieces of the donor's stool, and where they lie. They never cover what is spared."""
    picture, hidden = mucosa.picture.astype(np.float32), np.zeros(stool.shape, np.float32)
    opacity = cv2.GaussianBlur((stool & donor.visible).astype(np.float32), (0, 0), random.uniform(2, 9))
    layers = np.dstack([donor.picture, np.clip(2 * opacity - 1, 0, 1) * 255]).astype(np.uint8)
    for _ in range(pieces or random.integers(1, 7)):
        piece = _moved(layers, np.argwhere(stool).mean(axis=0)[::-1], random).astype(np.float32)
        opacity = piece[..., 3] / 255 * (1 if spared is None else ~spared)
        if opacity.any():  # It takes on some of the light of the place where it lies.
            light = np.average(picture.mean(axis=2), weights=opacity) / (np.average(piece[..., 1], weights=opacity) + 1)
            picture += opacity[..., None] * (piece[..., :3] * np.clip(light, 0.3, 1.6) ** 0.6 - picture)
            hidden = np.maximum(hidden, opacity)
    return replace(mucosa, picture=np.clip(picture, 0, 255).astype(np.uint8)), hidden > 0.5


def _moved(layers: Picture, middle: Floats, random: Generator) -> Picture:
    turn = cv2.getRotationMatrix2D(middle.tolist(), random.uniform(0, 360), float(np.exp(random.uniform(-0.5, 0.8))))
    shift = np.c_[np.zeros((2, 2)), random.uniform(0.15, 0.85, 2) * len(layers) - middle]
    return np.asarray(cv2.warpAffine(layers, turn + shift, layers.shape[:2]), np.uint8)


def coated(mucosa: Mucosa, spared: Mask | None, donor: Mucosa, stool: Mask, random: Generator) -> tuple[Mucosa, Mask]:
    """The wall with most of it under a layer of the donor's stool, which follows its folds and its light."""
    side = len(stool)
    depth = cv2.distanceTransform(np.pad(stool & donor.visible, 1).astype(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    (down, across), reach = np.unravel_index(depth.argmax(), depth.shape), max(1, int(depth.max()) - 1)
    swatch = donor.picture[max(0, down - reach) : down + reach, max(0, across - reach) : across + reach]
    # A warped grid hides that the swatch repeats.
    grid = np.mgrid[:side, :side] * random.uniform(0.4, 1) + [14 * blotches(random, 5, side) for _ in range(2)]
    from_x, from_y = grid.astype(np.float32)
    texture = cv2.remap(swatch, from_x, from_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    light = cv2.GaussianBlur(mucosa.picture[..., 0].astype(np.float32), (0, 0), random.uniform(1.5, 12))
    layer = texture * ((light + 5) / (swatch[..., 0].mean() + 5))[..., None] ** random.uniform(0.5, 1)
    layer *= (
        1
        + random.uniform(0, 0.09)
        * np.sum([blotches(random, cells, side) for cells in (25, 60, 140)], axis=0)[..., None]
    )
    is_glint = mucosa.picture.min(axis=2) > 215
    field = blotches(random, int(random.integers(2, 6)), side) + 0.25 * blotches(random, 20, side)
    opacity = expit((field - np.quantile(field, random.uniform(0, 0.6))) * random.uniform(4, 15))
    opacity *= random.uniform(0.8, 1) * ~is_glint * (1 if spared is None else ~spared)
    picture = mucosa.picture + opacity[..., None] * (layer - mucosa.picture)
    return replace(mucosa, picture=np.clip(picture, 0, 255).astype(np.uint8)), opacity > 0.5
