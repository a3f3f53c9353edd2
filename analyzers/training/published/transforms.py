"""Random changes to a network's input."""

import cv2
import numpy as np
from einops import rearrange
from numpy.random import Generator

from analyzers.media.frames import Picture
from analyzers.models.shapes import PATCH_SIDE


def turned(picture: Picture, random: Generator) -> Picture:
    """The picture turned by quarters, and mirrored, which loses nothing."""
    picture = np.rot90(picture, int(random.integers(4)))
    return np.ascontiguousarray(picture[:, ::-1] if random.random() < 0.5 else picture)


def jittered(picture: Picture, random: Generator) -> Picture:
    """The picture turned, rotated, scaled, shifted, and changed in brightness and contrast."""
    side = len(picture)
    move = cv2.getRotationMatrix2D((side / 2, side / 2), random.uniform(-15, 15), random.uniform(0.95, 1.15))
    move[:, 2] = move[:, 2] + random.uniform(-0.04, 0.04, 2) * side
    moved = cv2.warpAffine(turned(picture, random), move, (side, side)) / np.float32(255)
    changed = moved ** np.float32(random.uniform(0.85, 1.2)) * np.float32(255 * random.uniform(0.85, 1.15))
    return np.asarray(np.clip(changed, 0, 255), np.uint8)


def from_patch_library(pictures: list[Picture], random: Generator) -> Picture:
    """A new picture of the ViT's patches, drawn from these, each turned at random."""
    library = rearrange(np.array(pictures), "n (r y) (c x) rgb -> (n r c) y x rgb", y=PATCH_SIDE, x=PATCH_SIDE)
    grid = len(pictures[0]) // PATCH_SIDE
    patches = [
        np.rot90(library[index], int(random.integers(4))) for index in random.integers(len(library), size=grid**2)
    ]
    return np.asarray(rearrange(np.array(patches), "(r c) y x rgb -> (r y) (c x) rgb", r=grid), np.uint8)
