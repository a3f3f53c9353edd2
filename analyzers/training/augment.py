"""Make a picture look as if another camera took it.

In public data the camera gives the label away. Colour, sharpness, compression, border and overlays are
therefore drawn from the same ranges for every picture.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from analyzers.media.frames import Mask, Picture, resize
from analyzers.media.mucosa import Mucosa, masked_input
from analyzers.models.shapes import INPUT_SIDE


@dataclass(frozen=True)
class Variation:
    softest: float = 1.0
    """The most blur, in pixels."""
    colour_spread: float = 1.0
    """The width of the colour changes. At 1, white light still looks like white light."""
    close_share: float = 0.0
    """The share of views that are close crops."""
    shaken_share: float = 0.0
    overlays: bool = True


SLIGHT = Variation()
WIDE = Variation(softest=1.3, colour_spread=1.6, close_share=0.4, shaken_share=0.12)


def as_another_camera(
    mucosa: Mucosa, marked: Mask | None, random: Generator, variation: Variation = SLIGHT
) -> tuple[Picture, Mask]:
    """Return a model input, and where the marked area now lies in it."""
    marked = np.zeros_like(mucosa.visible) if marked is None else marked
    is_close = random.random() < variation.close_share
    scale = random.uniform(0.42, 0.65) if is_close else random.uniform(0.7, 1.1)
    # Half of the close views avoid the mark, and so show plain mucosa through the same camera.
    unwanted = ~mucosa.visible | (marked if random.random() < 0.5 else False)
    crop = min(
        (_crop(len(marked), scale, random) for _ in range(5 if is_close else 1)), key=lambda at: unwanted[at].mean()
    )
    # One range of resolutions for all, or an enlarged crop would betray a small source picture.
    side = int(random.integers(150, 289))
    picture = resize(resize(mucosa.picture[crop], side, side), INPUT_SIDE, INPUT_SIDE)
    marks = resize(np.dstack([mucosa.visible[crop], marked[crop]]) * np.uint8(255), INPUT_SIDE, INPUT_SIDE)
    layers = np.rot90(np.dstack([picture, marks]), int(random.integers(4)))
    layers = layers[:, ::-1] if random.random() < 0.5 else layers
    picture, visible, marked = np.ascontiguousarray(layers[..., :3]), layers[..., 3] > 127, layers[..., 4] > 127
    if variation.overlays and not (is_close and random.random() < 0.5):
        visible &= _border_and_overlays(random)
    picture = _recolour(picture, visible, random, variation.colour_spread)
    if random.random() < variation.shaken_share:
        picture = _shaken(picture, random)
    return masked_input(_refocus(picture, random, variation.softest), visible), marked & visible


def blotches(random: Generator, cells: int, side: int) -> NDArray[np.float32]:
    """Smooth noise, with this many blotches across."""
    noise = random.standard_normal((cells, cells), np.float32)
    return np.asarray(cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC), np.float32)


def _crop(side: int, scale: float, random: Generator) -> tuple[slice, slice]:
    height, width = (side * np.minimum(1, scale * random.uniform(0.9, 1.1, 2))).astype(int)
    top, left = random.integers(side - height + 1), random.integers(side - width + 1)
    return slice(top, top + height), slice(left, left + width)


def _recolour(picture: Picture, visible: Mask, random: Generator, spread: float) -> Picture:
    def within(low: float, high: float) -> float:
        return float((low + high) / 2 + spread * random.uniform(-0.5, 0.5) * (high - low))

    colour = picture.astype(np.float32) / 255
    if random.random() < 0.6 * spread**0.5 and visible.any():
        # A gamma per channel moves the mean towards another camera's pink and keeps glints white.
        mean = np.clip(colour[visible].mean(axis=0), 0.05, 0.95)
        green = mean[0] * np.exp(-within(0.25, 0.7))
        target = np.array([mean[0], green, green * np.exp(-within(-0.06, 0.4))])
        gamma = np.log(np.clip(target, 0.05, 0.95)) / np.log(mean)
        colour **= np.clip(gamma ** random.uniform(0.5, 1), 0.45, 1.8).astype(np.float32)
    grey = colour.mean(axis=2, keepdims=True)
    colour = np.clip(grey + (colour - grey) * within(0.76, 1.2), 0, 1) ** float(np.exp(within(-0.22, 0.26)))
    colour = colour.mean() + (colour - colour.mean()) * random.uniform(0.7, 1.15)
    colour = colour * random.uniform(0.78, 1.1) * np.array([within(0.96, 1.04) for _ in range(3)], np.float32)
    return np.asarray(np.clip(colour * 255, 0, 255), np.uint8)


def _shaken(picture: Picture, random: Generator) -> Picture:
    """The smear of a moving scope."""
    across, down = random.integers(-3, 4, 2).tolist()
    path = cv2.line(np.zeros((7, 7), np.float32), (3 - across, 3 - down), (3 + across, 3 + down), 1)
    return np.asarray(cv2.filter2D(picture, -1, path / path.sum()), np.uint8)


def _refocus(picture: Picture, random: Generator, softest: float) -> Picture:
    draw = random.random()
    changed = picture.astype(np.float32)
    if draw < 0.55:
        changed = np.asarray(cv2.GaussianBlur(changed, (0, 0), random.uniform(0.3, softest)))
    if draw > 0.75 or draw < 0.15:
        changed += (changed - cv2.GaussianBlur(changed, (0, 0), random.uniform(0.8, 2))) * random.uniform(0.3, 1.3)
    if random.random() < 0.3:
        changed += random.standard_normal((INPUT_SIDE, INPUT_SIDE, 1), np.float32) * random.uniform(1, 4)
    picture = np.clip(changed, 0, 255).astype(np.uint8)
    if random.random() < 0.5:
        _, encoded = cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(55, 96))])
        picture = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB), np.uint8)
    return picture


def _border_and_overlays(random: Generator) -> Mask:
    across, down = np.abs(np.meshgrid(*[np.linspace(-1, 1, INPUT_SIDE)] * 2))
    shapes = [across <= 1, across + down < random.uniform(1.45, 1.85), np.hypot(across, down) < random.uniform(1, 1.3)]
    visible: Mask = shapes[random.integers(3)]
    if random.random() < 0.25:
        visible[-random.integers(50, 80) :, : random.integers(25, 80)] = False
    for _ in range(random.integers(1, 7) if random.random() < 0.4 else 0):
        top, left = random.integers(INPUT_SIDE - 12), random.integers(20) * random.integers(2)
        visible[top : top + random.integers(6, 12), left : left + random.integers(12, 50)] = False
    return np.rot90(visible, int(random.integers(4)))
