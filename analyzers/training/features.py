"""Encode each training picture once, and keep the result on disk."""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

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
from analyzers.models.folder import ModelChoice, Weights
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
    helpers: ModelChoice = field(default_factory=ModelChoice)
    """The models for every other task."""
    left_out: Sequence[str] = ()
    """Sources without which a further model is trained, to be scored on them."""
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
                random = np.random.default_rng([self.seed, int(digest[:8], 16), *name.encode()])
                partial = path.with_suffix(f".{uuid4().hex}.partial.npy")
                try:
                    np.save(partial, np.array(list(extract(*self.load(example), random)), np.float16))
                except MediaError as error:
                    raise ManifestError(f"{example.place}: {example.file.name}: {error}") from error
                partial.replace(path)
            return Views(path)

        found: list[Views] = []
        for views in in_parallel(encode, examples):
            self.progress(f"Encoding pictures ({name})", len(found) / len(examples))
            found.append(views)
        return found

    def load(self, example: Example) -> tuple[Mucosa, Mask | None]:
        """As `load_example`, but a picture is searched for text only once, which takes as long as encoding it."""
        path = self.cache / "visible" / f"{digest_of(example)}.npz"
        if path.exists():
            mucosa, lesion = load_example(example, seek_text=False)
            with np.load(path) as kept:
                return replace(mucosa, visible=kept["visible"]), lesion
        mucosa, lesion = load_example(example)
        path.parent.mkdir(exist_ok=True)
        np.savez_compressed(partial := path.with_suffix(f".{uuid4().hex}.npz"), visible=mucosa.visible)
        partial.replace(path)
        return mucosa, lesion

    def keep(self, task: str, example: Example, answer: NDArray[Any] | None) -> None:
        """Keep what a model drew out of fold, for the figures of a model that builds on it."""
        (path := self._answer_file(task, example)).parent.mkdir(exist_ok=True)
        path.unlink(missing_ok=True)
        if answer is not None:
            np.save(path, answer)

    def kept(self, task: str, example: Example) -> NDArray[Any] | None:
        return np.load(path) if (path := self._answer_file(task, example)).exists() else None

    def _answer_file(self, task: str, example: Example) -> Path:
        return self.cache / f"{task}-out-of-fold" / f"{digest_of(example)}.npy"


def load_example(example: Example, *, seek_text: bool = True) -> tuple[Mucosa, Mask | None]:
    mucosa = extract_mucosa(to_working_size(read_picture(example.file)), seek_text=seek_text)
    return mucosa, mucosa.place(read_mask(example.mask, over=example.file)) if example.mask else None


def digest_of(example: Example) -> str:
    return hashlib.sha256(example.file.read_bytes() + (example.mask.read_bytes() if example.mask else b"")).hexdigest()
