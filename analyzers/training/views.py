"""The encoded views of training pictures that several tasks share through one cache."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from einops import rearrange
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from analyzers.datasets.manifest import Example
from analyzers.frames.outlines import CELLS
from analyzers.media.frames import Mask, Picture
from analyzers.media.mucosa import Mucosa
from analyzers.models.encoder import Encoding
from analyzers.models.runtime import Floats
from analyzers.models.shapes import GRID, WIDTH
from analyzers.models.stool import COLOURS, patch_colours
from analyzers.training.augment import WIDE, as_another_camera
from analyzers.training.features import Views, Workspace

_VIEWS_OF_A_SOURCE, _MOST_VIEWS = 500, 5


@dataclass(frozen=True)
class View:
    """One view on disk. Each token is followed by how much of each of its cells is marked, and by its colour."""

    stored: Views
    index: int = 0

    @property
    def tokens(self) -> Floats:
        return self.stored[self.index][:, :WIDTH]

    @property
    def cells(self) -> Floats:
        return self.stored[self.index][1:, WIDTH:-COLOURS]

    @property
    def colours(self) -> Floats:
        return self.stored[self.index][1:, -COLOURS:]

    @property
    def encoding(self) -> Encoding:
        return Encoding.of_tokens(self.tokens)


def encoded(picture: Picture, marked: Mask | None) -> Floats:
    """What a `View` stores."""
    cells = np.zeros((GRID * CELLS, GRID * CELLS), np.float32)
    if marked is not None:
        cv2.resize(marked.astype(np.float32), cells.shape, cells, interpolation=cv2.INTER_AREA)
    by_patch = rearrange(cells, "(row y) (column x) -> (row column) (y x)", y=CELLS, x=CELLS)
    beside = np.pad(np.hstack([by_patch, patch_colours(picture)]), ((1, 0), (0, 0)))
    return np.hstack([Encoding(picture).shared, beside])


def some_patches(count: int, random: Generator) -> NDArray[np.int64]:
    """The positions of the class token and of this many patches."""
    return np.asarray(np.r_[0, 1 + random.permutation(GRID**2)[:count]])


def plain_views(examples: Sequence[Example], workspace: Workspace) -> list[View]:
    return [View(stored) for stored in workspace.features(examples, "plain-view", _plain)]


def varied_views(examples: Sequence[Example], workspace: Workspace, least: ArrayLike = 1) -> list[list[View]]:
    """Each picture as other cameras might have taken it. The pictures of a small source get more than `least` views."""
    sizes = Counter((example.source, example.label) for example in examples)
    by_size = [min(_MOST_VIEWS, _VIEWS_OF_A_SOURCE // sizes[example.source, example.label]) for example in examples]
    counts = np.maximum(least, by_size)
    views: list[list[View]] = [[] for _ in examples]
    for number in range(counts.max()):
        rows = np.flatnonzero(counts > number).tolist()
        found = workspace.features([examples[row] for row in rows], f"varied-view-{number}", _varied)
        for row, stored in zip(rows, found, strict=True):
            views[row].append(View(stored))
    return views


def _plain(mucosa: Mucosa, marked: Mask | None, random: Generator) -> Iterator[Floats]:
    yield encoded(mucosa.model_input(), marked)


def _varied(mucosa: Mucosa, marked: Mask | None, random: Generator) -> Iterator[Floats]:
    yield encoded(*as_another_camera(mucosa, marked, random, WIDE))
