"""Tiny drawn training sets. Their figures prove the code, and say nothing of accuracy."""

import json

import cv2
import numpy as np
from PIL import Image

from analyzers.progress import no_progress
from analyzers.training.features import Schedule, Workspace
from analyzers.training.run import train
from tests.support import objects
from tests.support.node import endonode


def write_manifest(folder, rows):
    """Rows of picture, label, mask and further columns, dealt into three folds."""
    lines = ["file,label,fold,mask,examination"]
    for index, (picture, label, mask) in enumerate(rows):
        Image.fromarray(picture).save(folder / f"{index}.png")
        if mask is not None:
            Image.fromarray(mask).save(folder / f"{index}-mask.png")
        lines.append(f"{index}.png,{label},{index % 3},{'' if mask is None else f'{index}-mask.png'},colonoscopy")
    (folder / "manifest.csv").write_text("\n".join(lines))
    return folder / "manifest.csv"


def trained(task, folder, rows, recipe="default", **schedule):
    return train(
        task,
        write_manifest(folder, rows),
        folder / "model",
        Workspace(folder / "cache", no_progress, 0, Schedule(**schedule)),
        None,
        recipe,
    )


def with_polyp(pattern, seed, colon=None):
    """A colon with a round polyp whose surface tells its class."""
    picture = (objects.drawn_colon(0.02 * (seed % 7)) if colon is None else colon).copy()
    random = np.random.default_rng(seed)
    mask = cv2.circle(np.zeros(picture.shape[:2], np.uint8), random.integers(170, 310, 2).tolist(), 56, 255, -1)
    down, across = np.mgrid[:480, :480] / random.uniform(1.5, 1.9)
    surfaces = [
        np.sin(down),
        np.sin(down / 3) * np.sin(across / 3),
        np.sin(np.hypot(down - 140, across - 140) / 2),
        random.normal(0, 0.6, (480, 480)),
    ]
    picture[mask > 0] = np.clip((205, 110, 95) + 28 * surfaces[pattern][..., None], 0, 255)[mask > 0]
    return picture, mask


def figure(card, name):
    return card.figures[name].value


def analyzed_with(task, folder, picture, *options):
    (folder / "site.toml").write_text(
        f'data_dir = "d"\n[models]\n{task} = "model"\n[[rules]]\nexamination = "colonoscopy"'
    )
    Image.fromarray(picture).save(folder / "new.png")
    done = endonode("analyze", folder / "new.png", "--out", folder / "out", "--config", folder / "site.toml", *options)
    assert done.returncode == 0, done.stderr
    return next((folder / "out").iterdir())


def colitis(count, grades=("0", "1", "2", "3")):
    """`count` of each grade, in threes, so that every fold has every grade."""
    shares = {"0": 0.0, "1": 0.4, "2": 0.55, "3": 0.9}
    return [(objects.drawn_colon(shares[grade] + step / 200), grade, None) for grade in grades for step in range(count)]


def murky(hidden, seed):
    picture = objects.drawn_colon(seed / 100).copy()
    murk = np.random.default_rng(seed).normal((130, 125, 40), 12, picture.shape).astype(np.uint8)
    picture[: int(480 * hidden)] = murk[: int(480 * hidden)]
    return picture


def findings_in(result, name):
    return [found for found in json.loads((result / "findings.json").read_text())["findings"] if found["name"] == name]
