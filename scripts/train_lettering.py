"""Train the network with which `export` checks for letters: python scripts/train_lettering.py DATA_FOLDER

It draws random words over public pictures, and degrades them as a recorder and the node would.
"""

import string
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cv2
import matplotlib
import numpy as np
import torch
from numpy.random import Generator
from PIL import Image, ImageColor, ImageDraw, ImageFont
from safetensors.torch import save

from analyzers.media.frames import Mask, Picture, resize
from analyzers.media.lettering import WEIGHTS
from analyzers.media.mucosa import extract_mucosa
from analyzers.media.pictures import read_picture
from analyzers.models.lettering_network import LetteringNet
from analyzers.utilities.spreadsheets import read_table
from analyzers.utilities.thinning import evenly

SETS = {"polyps": 1200, "readability": 250, "capsule": 60}
"""benchmarks/masking.py measures on `colitis` and `histology`, so they stay out."""
STEPS, BATCH, ROWS, COLUMNS = 8000, 32, 64, 128
FONTS = ("", "", "DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "DejaVuSerif", "STIXGeneral", "cmss10", "cmtt10")
COLOURS = ("white", "white", "silver", "silver", "black", "lime", "yellow", "cyan", "darkorange", "blue", "red")
ALPHABETS = (string.ascii_uppercase + " ^", string.ascii_lowercase * 2 + string.ascii_uppercase + " ,", "0123456789.")


@cache
def font(name: str, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    if not name:
        return ImageFont.load_default(size)
    return ImageFont.truetype(Path(matplotlib.get_data_path()) / f"fonts/ttf/{name}.ttf", size)


def background(file: Path) -> Picture | None:
    """None if it has text of its own, some of which may have been missed."""
    mucosa = extract_mucosa(read_picture(file))
    return None if mucosa.lines else resize(mucosa.picture * mucosa.visible[..., None], 512, 448)


def patch(backgrounds: Sequence[Picture], random: Generator) -> Picture:
    """Of a few, the one with the most detail: glints and vessels are what can pass for letters."""
    picture, zoom = backgrounds[int(random.integers(len(backgrounds)))], random.uniform(0.8, 2.8)
    rows, columns = round(ROWS * zoom), round(COLUMNS * zoom)
    corners = random.integers((448 - rows, 512 - columns), size=(random.choice([1, 3, 6]), 2))
    parts = [picture[top : top + rows, left : left + columns] for top, left in corners]
    part = max(parts, key=lambda part: cv2.absdiff(part[:, 1:], part[:, :-1]).sum())
    sharp = cv2.addWeighted(part, 1 + (sharpening := random.uniform(0, 1.5)), cv2.blur(part, (3, 3)), -sharpening, 0)
    gains = random.uniform(0.88, 1.12, 3) * random.uniform(0.8, 1.2)
    return np.asarray(np.clip(sharp[:: random.choice([1, -1]), :: random.choice([1, -1])] * gains, 0, 255), np.uint8)


def compressed(picture: Picture, quality: int) -> Picture:
    encoded = cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB), np.uint8)


def example(backgrounds: Sequence[Picture], random: Generator) -> tuple[Picture, Mask]:
    enlargement = np.exp(random.uniform(np.log(0.6), np.log(1.9)))
    size = round(COLUMNS / enlargement * random.uniform(0.85, 1.25)), round(ROWS / enlargement)
    plain, ink = resize(patch(backgrounds, random), *size), Image.new("L", size)
    height = max(5, round(np.exp(random.uniform(np.log(7), np.log(random.choice([14, 20, 36])))) / enlargement))
    if random.random() < 0.5:
        words = "".join(random.choice(list(random.choice(ALPHABETS)), random.integers(3, 14)))
        place = tuple(random.uniform((-0.2 * size[0], 0), (0.7 * size[0], max(1, size[1] - height))))
        ImageDraw.Draw(ink).text(place, words, 255, font(str(random.choice(FONTS)), height))
    colour = ImageColor.getrgb(random.choice(COLOURS)) if random.random() < 0.8 else random.integers(256, size=3)
    opacity = np.asarray(ink)[..., None] / 255
    drawn = np.asarray(plain * (1 - opacity) + opacity * colour, np.uint8)
    shows = (cv2.absdiff(drawn, plain).max(axis=2) > 12).astype(np.uint8) * 255
    line = cv2.morphologyEx(shows, cv2.MORPH_CLOSE, np.ones((height // 2 | 1, height | 1), np.uint8))
    picture = resize(compressed(drawn, int(random.integers(65, 96))), COLUMNS, ROWS)
    line = resize(np.asarray(line, np.uint8), COLUMNS, ROWS)
    for _ in range(random.choice([0, 0, 0, 1, 2, 5])):  # As where some text has been found.
        top, left, rows, columns = random.integers((0, 0, 8, 12), (ROWS, COLUMNS, 36, 110))
        picture[top : top + rows, left : left + columns] = line[top : top + rows, left : left + columns] = 0
    return compressed(picture, 88), resize(line, COLUMNS // 4, ROWS // 4) > 80


def train(data: Path) -> None:
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    files = [
        data / name / row["file"]
        for name, count in SETS.items()
        for _, row in evenly(list(read_table(data / name / "labels.csv", ("file",))), count)
    ]
    backgrounds = [picture for picture in map(background, files) if picture is not None]
    network = LetteringNet()
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, STEPS, pct_start=0.1)
    for step in range(STEPS):
        batch = zip(*(example(backgrounds, random) for _ in range(BATCH)), strict=True)
        pictures, lines = (torch.tensor(np.array(part), dtype=torch.float32) for part in batch)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(network(pictures), lines)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        schedule.step()
        if step % 250 == 0:
            sys.stdout.write(f"Step {step} of {STEPS}: loss {loss.item():.4f}\n")
    WEIGHTS.write_bytes(save({name: value.contiguous() for name, value in network.state_dict().items()}))


if __name__ == "__main__":
    train(Path(sys.argv[1]))
