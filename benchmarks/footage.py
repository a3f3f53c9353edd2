"""Long colonoscopies, spliced from moving views of real pictures. No scene is shown twice in the same way."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np

from tests.support import objects
from tests.support.requirements import real

WORK = Path("build/benchmarks")
HELD_OUT_FOLDS = ("0", "1")
SEGMENTS = (
    "Cecum",
    "Ascending colon",
    "Hepatic flexure",
    "Transverse colon",
    "Splenic flexure",
    "Descending colon",
    "Sigmoid colon",
    "Rectum",
)
# What a recorder's encoder does (CABAC, B-frames, deblocking), with the least search, so that making it is quick.
H264 = {"preset": "ultrafast", "x264-params": "cabac=1:bframes=2:deblock=0,0:8x8dct=1:scenecut=0"}
HEVC = {"preset": "ultrafast", "x265-params": "log-level=none:scenecut=0"}


@dataclass(frozen=True)
class Footage:
    name: str
    seconds: float
    seed: int
    unreadable_share: float = 0.15
    key_seconds: int = 1
    codec: str = "libx264"
    options: dict = field(default_factory=lambda: H264)
    suffix: str = ".mp4"
    height: int = 1080
    rate: int = 30
    bits_per_second: int = 12_000_000

    @property
    def path(self) -> Path:
        """Made on first use."""
        path = WORK / "footage" / self.name / f"video{self.suffix}"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._encode(partial := path.with_stem(".partial"))
            partial.rename(path)
        return path

    def _encode(self, path: Path) -> None:
        with av.open(path, "w") as container:
            options = self.options | {"g": str(self.key_seconds * self.rate)}
            stream = container.add_stream(self.codec, self.rate, options)
            stream.width, stream.height, stream.pix_fmt = self.height * 16 // 9, self.height, "yuv420p"
            stream.colorspace = 6  # BT.601, by which the planes were made. Untagged HD would be read as BT.709.
            stream.bit_rate, stream.thread_type = self.bits_per_second, "AUTO"
            for planes in self._frames():
                container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
            container.mux(stream.encode(None))

    def _frames(self) -> Iterator[np.ndarray]:
        random, height = np.random.default_rng(self.seed), self.height
        screen, width = np.zeros((height, height * 16 // 9, 3), np.uint8), height * 5 // 4
        across, down = np.abs(np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height)))
        octagon = (across + down < 1.62).astype(np.uint8)
        grain = random.integers(0, 7, (height + 64, width + 64, 1), np.uint8).repeat(3, axis=2)
        number = 0
        for segment_number, segment in enumerate(SEGMENTS, start=1):
            last = round(segment_number * self.seconds / len(SEGMENTS) * self.rate)
            for picture, seconds in _scenes(self.seconds / len(SEGMENTS), self.unreadable_share, random):
                for view in _moving(picture, min(round(seconds * self.rate), last - number), self.rate, random):
                    top, left = random.integers(64, size=2)
                    view = cv2.add(cv2.resize(view, (width, height)), grain[top : top + height, left : left + width])
                    cv2.copyTo(view, octagon, screen[:, -width:])
                    _caption(screen[:, :-width], segment, number // self.rate)
                    number += 1
                    yield cv2.cvtColor(screen, cv2.COLOR_RGB2YUV_I420)


@cache
def _pool(dataset: str, column: str, value: str) -> list[Path]:
    return [path for fold in HELD_OUT_FOLDS for path in real(dataset, fold=fold, **{column: value})]


def _scenes(seconds: float, unreadable_share: float, random: np.random.Generator) -> Iterator[tuple[Path, float]]:
    """One segment: a usual grade, in a third of them a short severe stretch, and now and then a polyp."""
    usual = _pool("colitis", "mayo", random.choice(["0-1", "1", "1", "2"]))
    severe_from = random.uniform(0, seconds - 12) if random.random() < 1 / 3 else np.inf
    severe_to, clock = severe_from + random.uniform(10, 18), 0.0
    while clock < seconds + 1:
        length, draw = random.uniform(2, 7), random.random()
        if severe_from <= clock < severe_to:
            pool, length = _pool("colitis", "mayo", "3"), min(length, severe_to - clock)
        elif draw < unreadable_share:
            pool = _pool("readability", "readable", "0")
        else:
            pool = _pool("histology", "histology", "neoplastic") if draw > 0.96 else usual
        length = min(length, severe_from - clock) if clock < severe_from else length
        yield pool[random.integers(len(pool))], length
        clock += length + 1e-9


def _moving(path: Path, count: int, rate: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """The view drifts and zooms, and a jerk of the scope smears it for a moment."""
    picture, phases = objects.load(path, (480, 480)), random.uniform(0, 2 * np.pi, 3)
    jerk = random.uniform(0, 8)
    for index in range(count):
        swing = np.sin(phases + index / rate * np.array([0.9, 1.3, 1.7]))
        zoom = 1.2 + 0.08 * swing[0]
        shift = -(zoom - 1) * 240 * (1 + 0.5 * swing[1:])
        view = cv2.warpAffine(picture, np.column_stack([np.eye(2) * zoom, shift]), (480, 480))
        yield cv2.blur(view, (45, 9)) if jerk < index / rate < jerk + 0.6 else view


def _caption(panel: np.ndarray, segment: str, second: int) -> None:
    panel[:] = 0
    size = len(panel) / 720
    for row, line in enumerate(("ID 0000000", "SPLICED VIDEO", f"10:{second // 60:02}:{second % 60:02}", segment), 1):
        cv2.putText(panel, line, (10, round(60 * size * row)), 0, size, (255, 255, 255), round(2 * size), cv2.LINE_AA)


HD = Footage("H.264, a key frame each second", 600, 1)
VARIANTS = (
    Footage("H.264, 10 s between key frames", 600, 2, key_seconds=10),
    Footage("HEVC", 600, 3, codec="libx265", options=HEVC, bits_per_second=8_000_000),
    Footage("MPEG-2", 600, 4, codec="mpeg2video", options={"bf": "2"}, suffix=".ts", bits_per_second=25_000_000),
    Footage("H.264, half unreadable", 600, 5, unreadable_share=0.58),
)
