"""Draw a retraction through an inflamed colon. No model is trained on these pictures."""

from pathlib import Path

import av
import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from analyzers.media.frames import Picture
from analyzers.media.sources import Source
from analyzers.progress import Progress
from dicom_node.files.wrap import PlainStudy, plain_sources
from reporting.identity import Patient

Field = NDArray[np.float32]

_SIDE, _PANEL = 480, 240
_RATE, _SECONDS = 4, 60
_AROUND, _ALONG = 1024, 4096
"""The wall, unrolled, in pixels."""
_SEGMENTS = ("Descending colon", "Sigmoid colon", "Rectum")


def render_study(folder: Path, progress: Progress) -> list[Source]:
    path = folder / "synthetic-colonoscopy.mp4"
    random = np.random.default_rng(7)
    wall, relief = colon_wall(random)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", _RATE, {"crf": "18", "preset": "veryfast", "g": str(_RATE)})
        stream.width, stream.height, stream.pix_fmt = _SIDE + _PANEL, _SIDE, "yuv420p"
        for number in range(_RATE * _SECONDS):
            progress("Drawing a synthetic study", share := number / (_RATE * _SECONDS))
            frame = _on_monitor(view_down(wall, relief, share), _SEGMENTS[int(share * len(_SEGMENTS))])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode(None))
    patient = Patient(id="SYNTHETIC-1", issuer="DEMO", name="SYNTHETIC^DEMO")
    sources = plain_sources([path], PlainStudy(patient, "DEMO-1", description="Synthetic colonoscopy"))
    sources[0].header.SyntheticData = "YES"
    return sources


def _noise(random: Generator, size: float) -> Field:
    """Blotches about `size` pixels wide, with no seam around the wall."""
    cells = random.standard_normal((round(_ALONG / size), round(_AROUND / size)), np.float32)
    wide = cv2.resize(np.tile(cells, 3), (3 * _AROUND, _ALONG), interpolation=cv2.INTER_CUBIC)
    return np.asarray(wide[:, _AROUND : 2 * _AROUND], np.float32)


def colon_wall(random: Generator) -> tuple[Field, Field]:
    """Colour and relief. Inflammation grows towards the rectum: vessels fade, redness, grain and ulcers appear."""
    inflamed = np.clip(np.linspace(3.4, -2.6, _ALONG, dtype=np.float32), 0, 1)[:, None]
    wall = np.zeros((_ALONG, _AROUND, 3), np.float32) + np.array([0.93, 0.6, 0.46], np.float32)

    def paint(colour: tuple[float, float, float], opacity: Field) -> None:
        wall[:] += np.clip(opacity, 0, 1)[..., None] * (np.array(colour, np.float32) - wall)

    for size, width, strength in ((80, 0.035, 0.55), (32, 0.07, 0.35), (14, 0.14, 0.22)):
        lines = _noise(random, size) + 0.16 * _noise(random, size / 4)
        paint(
            (0.72, 0.2, 0.17),
            strength * (1 - inflamed) * np.exp(-((lines / width) ** 2)) * (0.7 + 0.5 * _noise(random, 50)),
        )
    paint(
        (0.85, 0.33, 0.27),
        inflamed * (0.62 + 0.16 * _noise(random, 40) + 0.1 * _noise(random, 9)) + 0.04 * _noise(random, 30),
    )
    paint(
        (0.62, 0.09, 0.08),
        inflamed * 0.55 * (_noise(random, 12) + 0.6 * _noise(random, 4) + 0.6 * _noise(random, 60) - 1.1),
    )
    paint(
        (0.95, 0.82, 0.66),
        inflamed * 0.8 * (_noise(random, 16) + 0.5 * _noise(random, 5) + 0.4 * _noise(random, 70) - 1.45),
    )
    relief = _noise(random, 20) + (0.1 + 0.16 * inflamed) * _noise(random, 4)
    grain = inflamed * _noise(random, 3)
    wall *= 1 + 0.048 * grain[..., None] * np.array([0.5, 1.4, 1.4], np.float32)
    wall *= 1 + inflamed[..., None] * np.array([0, 0.12, -0.1], np.float32)
    relief += 0.25 * inflamed * _noise(random, 2)
    return wall, relief.astype(np.float32)


def view_down(wall: Field, relief: Field, share: float) -> Picture:
    across, down = np.meshgrid(*[np.linspace(-1, 1, _SIDE, dtype=np.float32)] * 2)
    x, y = across - np.float32(0.3 * np.sin(9 * share + 1)), down + np.float32(0.25 * np.cos(7 * share))
    angle = np.arctan2(y, x)
    radius = np.hypot(x, y) * (1 + 0.1 * np.cos(3 * angle + 4 * share) + 0.06 * np.sin(2 * angle))
    depth = 1 / (radius + 0.22)
    along = (3000 - 2900 * share + 190 * depth).astype(np.float32)
    around = ((angle / (2 * np.pi) + 0.5) * _AROUND).astype(np.float32)
    colour, bumps = (
        cv2.remap(layer, around, along, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP) for layer in (wall, relief)
    )
    fold = (along / 130 + 0.22 * np.sin(angle + along / 170) + 0.08 * np.sin(2 * angle + along / 60)) % 1
    shading = 1 - (0.5 + 0.3 * np.sin(angle * 2 + along / 90)) * np.exp(-5 * fold) * np.minimum(
        1, 40 * fold
    ) * np.minimum(1, depth / 2)
    light = np.clip(1.25 * radius**0.62 - 0.1, 0.03, 1.02) * shading * (1 + 0.025 * bumps)
    glints = np.clip(4 * (bumps * np.exp(-(((fold - 0.7) / 0.3) ** 2)) * np.minimum(1, 2 * radius) - 1.45), 0, 1)
    picture = colour * light[..., None] ** np.array([0.9, 1.25, 1.35], np.float32) + glints[..., None]
    picture = cv2.GaussianBlur(picture, (0, 0), 0.7) * (np.abs(across) + np.abs(down) < 1.6)[..., None]
    return np.asarray(np.clip(picture * 255, 0, 255), np.uint8)


def _on_monitor(view: Picture, segment: str) -> Picture:
    frame = np.hstack([np.zeros((_SIDE, _PANEL, 3), np.uint8), view])
    for row, text in enumerate(("SYNTHETIC", "not a patient", "", segment), start=1):
        cv2.putText(frame, text, (14, 36 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 1, cv2.LINE_AA)
    return frame
