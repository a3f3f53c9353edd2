"""Make a picture look as if another camera took it.

In public data the camera gives the label away. Colour, sharpness, compression, border and overlays are
therefore drawn from the same ranges for every picture.
"""

import cv2
import numpy as np
from numpy.random import Generator

from analyzers.media.frames import Mask, Picture, resize
from analyzers.media.mucosa import Mucosa, masked_input
from analyzers.models.shapes import INPUT_SIDE


def as_another_camera(
    mucosa: Mucosa,
    lesion: Mask | None,
    random: Generator,
    *,
    softest: float,
    hide_lesion: bool = False,
    overlays: bool = True,
) -> tuple[Picture, Mask]:
    """Return a model input and where the lesion now lies in it. `softest` is the most blur, in pixels."""
    lesion = np.zeros_like(mucosa.visible) if lesion is None else lesion
    # One range of resolutions for all, or an enlarged crop would betray a small source picture.
    side = int(random.integers(208, 289))
    layers = np.dstack([mucosa.picture, mucosa.visible * np.uint8(255), lesion * np.uint8(255)])
    layers = np.dstack([resize(layers[..., :3], side, side), resize(layers[..., 2:], side, side)[..., 1:]])
    crops = [_crop(layers, random) for _ in range(4 if hide_lesion else 1)]
    layers = np.rot90(min(crops, key=lambda crop: float(crop[..., 4].mean())), int(random.integers(4)))
    layers = np.ascontiguousarray(layers[:, ::-1] if random.random() < 0.5 else layers)
    picture = resize(layers[..., :3], INPUT_SIDE, INPUT_SIDE)
    marks = resize(layers[..., 2:], INPUT_SIDE, INPUT_SIDE) > 127
    visible, lesion = marks[..., 1] & (_border_and_overlays(random) if overlays else True), marks[..., 2]
    if hide_lesion:
        visible &= ~_cover(lesion, random)
    picture = _refocus(_recolour(picture, visible, random), random, softest)
    return masked_input(picture, visible), lesion & visible


def _crop(layers: Picture, random: Generator) -> Picture:
    side = layers.shape[0]
    height, width = (side * np.minimum(1, random.uniform(0.7, 1.1) * random.uniform(0.9, 1.1, 2))).astype(int)
    top, left = random.integers(side - height + 1), random.integers(side - width + 1)
    return layers[top : top + height, left : left + width]


def _cover(lesion: Mask, random: Generator) -> Mask:
    """A box over the lesion; in a picture without one, a box anywhere, so that the box tells nothing."""
    if 0 < lesion.mean() < 0.12:
        left, top, width, height = cv2.boundingRect(lesion.astype(np.uint8))
    else:
        width, height = (INPUT_SIDE * random.uniform(0.08, 0.33) * random.uniform(0.8, 1.2, 2)).astype(int)
        left, top = int(random.integers(INPUT_SIDE - width)), int(random.integers(INPUT_SIDE - height))
    cover = np.zeros_like(lesion)
    cover[max(0, top - 3) : top + height + 3, max(0, left - 3) : left + width + 3] = True
    return cover


def _recolour(picture: Picture, visible: Mask, random: Generator) -> Picture:
    colour = picture.astype(np.float32) / 255
    if random.random() < 0.6 and visible.any():
        # A gamma per channel moves the mean towards another camera's pink and keeps glints white.
        mean = np.clip(colour[visible].mean(axis=0), 0.05, 0.95)
        green = mean[0] * np.exp(-random.uniform(0.25, 0.7))
        target = np.array([mean[0], green, green * np.exp(-random.uniform(-0.06, 0.4))])
        gamma = np.log(np.clip(target, 0.05, 0.95)) / np.log(mean)
        colour **= np.clip(gamma ** random.uniform(0.5, 1), 0.45, 1.8).astype(np.float32)
    grey = colour.mean(axis=2, keepdims=True)
    colour = np.clip(grey + (colour - grey) * random.uniform(0.72, 1.2), 0, 1) ** random.uniform(0.7, 1.35)
    colour = colour.mean() + (colour - colour.mean()) * random.uniform(0.7, 1.15)
    colour = colour * random.uniform(0.8, 1.12) * random.uniform(0.96, 1.04, 3).astype(np.float32)
    return np.asarray(np.clip(colour * 255, 0, 255), np.uint8)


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
