"""Model inputs for the classes that public data lack. They train, and never give a figure."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from analyzers.media.frames import Picture, resize
from analyzers.media.mucosa import Mucosa, extract_mucosa, masked_input
from analyzers.models.shapes import INPUT_SIDE
from analyzers.training.augment import as_another_camera

_WIDTH, _HEIGHT = 640, 480


def spoiled(mucosa: Mucosa, random: Generator) -> Picture:
    """The picture far out of focus, smeared by motion, dark or burnt out."""
    picture = resize(mucosa.picture, INPUT_SIDE, INPUT_SIDE).astype(np.float32)
    match random.integers(5):
        case 0 | 1:
            picture[:] = cv2.GaussianBlur(picture, (0, 0), random.uniform(3.5, 10))
        case 2:
            length = int(random.integers(22, 50))
            path = np.zeros((length, length), np.float32)
            start = int(random.integers(length))
            cv2.line(path, (0, start), (length - 1, length - 1 - start), 1)
            picture[:] = cv2.filter2D(picture, -1, (path if random.random() < 0.5 else path.T.copy()) / path.sum())
        case 3:
            picture *= random.uniform(0.02, 0.13)
        case _:
            picture = picture * random.uniform(3, 6) + 130
    return masked_input(np.clip(picture, 0, 255).astype(np.uint8), mucosa.visible)


def defocused(mucosa: Mucosa, random: Generator) -> Picture:
    """The picture out of focus.

    Capsules give the softest pictures, so without these a blurred colon would pass for a capsule's.
    """
    picture = as_another_camera(mucosa, None, random)[0]
    blurred = np.asarray(cv2.GaussianBlur(picture, (0, 0), 1.5 * 6 ** random.random()), np.uint8)
    return masked_input(blurred, picture.max(axis=2) > 0) if random.random() < 0.5 else blurred


def narrow_band(mucosa: Mucosa, random: Generator) -> Picture:
    """The picture as in narrow-band light.

    Narrow-band imaging shows green light as red, and blue light as both green and blue.
    """
    _, green, blue = np.moveaxis(as_another_camera(mucosa, None, random)[0].astype(np.float32), 2, 0)
    blue *= (green.mean() + 1) / (blue.mean() + 1)
    tint = random.uniform(0.78, 1.15)
    picture = np.dstack([green, blue * tint, blue * tint * random.uniform(0.75, 1)]) * random.uniform(0.9, 1.4)
    return np.asarray(np.clip(picture, 0, 255), np.uint8)


def not_endoscopy(mucosa: Mucosa, random: Generator) -> Picture:
    makers = [_page, _page, _bars, _blank, _clouds, _grey_scan]
    return extract_mucosa(makers[random.integers(len(makers))](mucosa, random)).model_input()


def _page(mucosa: Mucosa, random: Generator) -> Picture:
    """A report or a screen, often with small endoscopy pictures on it."""
    light = random.random() < 0.75
    page = np.full((_HEIGHT, _WIDTH, 3), random.integers(225, 256, 3) if light else random.integers(0, 70, 3), np.uint8)
    for top in range(24, _HEIGHT, int(random.integers(14, 50))):
        words = "".join(random.choice(list(string.ascii_letters + "0123456789:" + " " * 12), random.integers(8, 70)))
        cv2.putText(page, words, (16, top), 0, random.uniform(0.35, 0.6), (0, 0, 0) if light else (240, 240, 240))
    for _ in range(random.integers(5) if light else 0):
        side = int(random.integers(90, 300))
        top, left = random.integers([_HEIGHT - side, _WIDTH - side]).tolist()
        page[top : top + side, left : left + side] = resize(mucosa.model_input(), side, side)
    return page


def _bars(mucosa: Mucosa, random: Generator) -> Picture:
    colours = random.integers(2, size=(random.integers(1, 5), random.integers(4, 12), 3)) * random.integers(150, 256)
    return np.asarray(cv2.resize(colours.astype(np.uint8), (_WIDTH, _HEIGHT), interpolation=cv2.INTER_NEAREST))


def _blank(mucosa: Mucosa, random: Generator) -> Picture:
    colour = random.integers(256, size=3) * random.choice([0, 1, 1])
    noise = random.normal(0, random.choice([0, 4, 60]), (_HEIGHT, _WIDTH, random.choice([1, 3])))
    return np.asarray(np.clip(colour + noise, 0, 255), np.uint8)


def _clouds(mucosa: Mucosa, random: Generator) -> Picture:
    cells = random.integers(256, size=(random.integers(2, 60), random.integers(2, 60), 3), dtype=np.uint8)
    return resize(cells, _WIDTH, _HEIGHT)


def _grey_scan(mucosa: Mucosa, random: Generator) -> Picture:
    """Grey organs on black, as CT, MR and ultrasound show them."""
    scan = np.zeros((_HEIGHT, _WIDTH), np.uint8)
    cv2.ellipse(scan, (320, 240), (int(random.integers(150, 300)), 200), 0, 0, 360, int(random.integers(60, 160)), -1)
    for _ in range(random.integers(4, 30)):
        centre, axes = random.integers([190, 130], [450, 350]).tolist(), random.integers(4, 70, 2).tolist()
        cv2.ellipse(scan, centre, axes, random.uniform(0, 180), 0, 360, int(random.integers(256)), -1)
    grain = random.normal(1, random.uniform(0.02, 0.4), scan.shape)
    return np.dstack([np.clip(cv2.GaussianBlur(scan * grain, (0, 0), 1.2), 0, 255).astype(np.uint8)] * 3)
