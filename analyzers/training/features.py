"""Encode each training picture once, and keep the result on disk."""

import hashlib
import shutil
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from analyzers.datasets.manifest import Example
from analyzers.errors import ManifestError, MediaError
from analyzers.media.frames import Mask, to_working_size
from analyzers.media.mucosa import Mucosa, extract_mucosa
from analyzers.media.pictures import read_mask, read_picture
from analyzers.models.folder import Weights
from analyzers.progress import Progress
from analyzers.utilities.parallel import in_parallel

Extractor = Callable[[Mucosa, Mask | None, Generator], Iterable[NDArray[np.generic]]]
"""A function from a picture and its lesion to features, one item a view, with the unchanged view first."""


@dataclass(frozen=True)
class Views:
    """One picture's features. They stay on disk, so that a large manifest needs little memory."""

    path: Path

    def __len__(self) -> int:
        return len(np.load(self.path, mmap_mode="r"))

    def __getitem__(self, view: int | slice) -> NDArray[np.float32]:
        return np.array(np.load(self.path, mmap_mode="r")[view], np.float32)


@dataclass(frozen=True)
class Schedule:
    """How large and how long, where a recipe lets one choose. 0 leaves the choice to it."""

    side: int = 0
    epochs: int = 0
    depth: int = 0


@dataclass(frozen=True)
class Workspace:
    cache: Path
    progress: Progress
    seed: int = 0
    schedule: Schedule = field(default_factory=Schedule)
    run: str = ""
    """A hash that names the data and all choices, so that only the same run resumes from its checkpoints."""

    def resumable(self, stage: str, train: Callable[[Generator], Weights]) -> Weights:
        """The stage's result, from its checkpoint if there is one.

        A stage has random numbers of its own, so that it does not matter which others were skipped.
        """
        if not (file := self.checkpoint(stage, ".safetensors")).exists():
            random = np.random.default_rng([self.seed, *stage.encode()])
            torch.manual_seed(int(random.integers(2**31)))
            weights = {name: np.array(array, order="C") for name, array in train(random).items()}
            save_file(weights, partial := file.with_suffix(".partial"))
            partial.replace(file)
            self.checkpoint(stage, ".pt").unlink(missing_ok=True)
        return load_file(file)

    def checkpoint(self, stage: str, suffix: str) -> Path:
        (folder := self.cache / f"run-{self.run}").mkdir(parents=True, exist_ok=True)
        return folder / (hashlib.sha256(stage.encode()).hexdigest()[:16] + suffix)

    def forget_checkpoints(self) -> None:
        shutil.rmtree(self.cache / f"run-{self.run}", ignore_errors=True)

    def features(self, examples: Sequence[Example], name: str, extract: Extractor) -> list[Views]:
        """Each example's features. `name` is the cache's key, and so must change with `extract`."""
        folder = self.cache / f"{name}-seed{self.seed}"
        folder.mkdir(parents=True, exist_ok=True)

        def encode(example: Example) -> Views:
            digest = digest_of(example)
            path = folder / f"{digest}.npy"
            if not path.exists():
                random = np.random.default_rng([self.seed, int(digest[:8], 16)])
                partial = path.with_suffix(f".{threading.get_ident()}.partial.npy")
                try:
                    np.save(partial, np.array(list(extract(*load_example(example), random)), np.float16))
                except MediaError as error:
                    raise ManifestError(f"{example.place}: {example.file.name}: {error}") from error
                partial.replace(path)
            return Views(path)

        found: list[Views] = []
        for views in in_parallel(encode, examples):
            self.progress(f"Encoding pictures ({name})", len(found) / len(examples))
            found.append(views)
        return found

    def keep_outline(self, example: Example, outline: Mask | None) -> None:
        """What the lesion model drew out of fold, for histology's end-to-end figures."""
        (path := self._outline_file(example)).parent.mkdir(exist_ok=True)
        path.unlink(missing_ok=True)
        if outline is not None:
            np.save(path, outline)

    def kept_outline(self, example: Example) -> Mask | None:
        return np.load(path) if (path := self._outline_file(example)).exists() else None

    def _outline_file(self, example: Example) -> Path:
        return self.cache / "outlines" / f"{digest_of(example)}.npy"


def load_example(example: Example) -> tuple[Mucosa, Mask | None]:
    mucosa = extract_mucosa(to_working_size(read_picture(example.file)))
    return mucosa, mucosa.place(read_mask(example.mask, over=example.file)) if example.mask else None


def digest_of(example: Example) -> str:
    return hashlib.sha256(example.file.read_bytes() + (example.mask.read_bytes() if example.mask else b"")).hexdigest()
