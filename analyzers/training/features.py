"""Encode each training picture once, and keep the result on disk."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from analyzers.errors import ManifestError, MediaError
from analyzers.media.burned_in_text import SEARCH_SIDE
from analyzers.media.frames import Mask, resize, to_working_size
from analyzers.media.mucosa import Mucosa, extract_mucosa
from analyzers.media.pictures import read_picture
from analyzers.progress import Progress
from analyzers.training.manifest import Example

Extractor = Callable[[Mucosa, Mask | None, Generator], Iterable[NDArray[np.generic]]]
"""A picture and its lesion to features, one item a view, with the unchanged view first."""


@dataclass(frozen=True)
class Views:
    """One picture's features. They stay on disk, so that a large manifest needs little memory."""

    path: Path

    def __getitem__(self, view: int | slice) -> NDArray[np.float32]:
        return np.array(np.load(self.path, mmap_mode="r")[view], np.float32)


@dataclass(frozen=True)
class Workspace:
    cache: Path
    progress: Progress
    seed: int = 0

    def features(self, examples: Sequence[Example], name: str, extract: Extractor) -> list[Views]:
        """`name` is the cache's key, and so must change with `extract`."""
        folder = self.cache / f"{name}-seed{self.seed}"
        folder.mkdir(parents=True, exist_ok=True)
        found = []
        for done, example in enumerate(examples):
            self.progress(f"Encoding pictures ({name})", done / len(examples))
            content = example.file.read_bytes() + (example.mask.read_bytes() if example.mask else b"")
            digest = hashlib.sha256(content).hexdigest()
            path = folder / f"{digest}.npy"
            if not path.exists():
                random = np.random.default_rng([self.seed, int(digest[:8], 16)])
                partial = path.with_suffix(".partial.npy")
                np.save(partial, np.array(list(extract(*load_example(example), random)), np.float16))
                partial.replace(path)
            found.append(Views(path))
        return found


def load_example(example: Example) -> tuple[Mucosa, Mask | None]:
    try:
        frame = to_working_size(read_picture(example.file))
        outline = read_picture(example.mask) if example.mask else None
    except MediaError as error:
        raise ManifestError(f"{example.file}: {error}") from error
    mucosa = extract_mucosa(frame)
    if outline is None:
        return mucosa, None
    left, top, width, height = mucosa.box
    lesion = resize((outline.max(axis=2) > 0).astype(np.uint8) * 255, frame.shape[1], frame.shape[0])
    return mucosa, resize(lesion[top : top + height, left : left + width], SEARCH_SIDE, SEARCH_SIDE) > 127
