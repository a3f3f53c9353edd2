"""A model on disk, in MONAI's bundle layout. Loading one runs no code."""

import hashlib
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError, model_validator
from safetensors import SafetensorError
from safetensors.numpy import load, save

from analyzers.catalogue import analyzer_by_task
from analyzers.errors import ModelError, first_line
from analyzers.findings import ModelIdentity
from analyzers.models.card import Card, card_as_markdown

FORMAT_VERSION = 1

_METADATA = "configs/metadata.json"
_WEIGHTS = "models/model.safetensors"
BUNDLE_FILES = (_WEIGHTS, _METADATA, "docs/README.md")

Weights = dict[str, NDArray[Any]]


class Metadata(Card):
    format_version: int
    monai_version: str
    pytorch_version: str
    numpy_version: str
    weights_sha256: str


@dataclass(frozen=True, eq=False)
class Model:
    card: Card
    weights: Weights
    identity: ModelIdentity


class ModelChoice(BaseModel, extra="allow", frozen=True):
    """The folder that serves each task, which is its starter unless another is given."""

    __pydantic_extra__: dict[str, Path]

    @model_validator(mode="before")
    @classmethod
    def _starters_by_default(cls, chosen: Any) -> Any:
        starters = {task: analyzer.starter(task) for task, analyzer in analyzer_by_task().items()}
        if not isinstance(chosen, dict):
            return chosen
        if unknown := [task for task in chosen if task not in starters]:
            raise ValueError(f"{unknown[0]!r} is not one of the tasks {', '.join(starters)}")
        return starters | chosen

    def __getitem__(self, task: str) -> Path:
        return self.__pydantic_extra__[task]

    def load(self) -> dict[str, Model]:
        return {task: load_model(folder, task) for task, folder in self}


def load_model(folder: Path, task: str | None = None) -> Model:
    try:
        described, stored = (folder / _METADATA).read_bytes(), (folder / _WEIGHTS).read_bytes()
        card, weights = Metadata.model_validate_json(described), load(stored)
    except (OSError, ValidationError, SafetensorError) as error:
        raise ModelError(f"{folder} is not a model folder: {first_line(error)}") from error
    if card.format_version > FORMAT_VERSION:
        raise ModelError(f"{folder} was written by a newer endonode")
    if task not in (None, card.task):
        raise ModelError(f"{folder} is a model for {card.task}, not for {task}")
    if hashlib.sha256(stored).hexdigest() != card.weights_sha256:
        raise ModelError(f"the weights in {folder} are not those that its metadata describes")
    # Classes and thresholds change results as much as weights do, so the hash is that of the metadata.
    digest = hashlib.sha256(card.model_dump_json(include={"weights_sha256", "classes", "settings"}).encode())
    identity = ModelIdentity(
        task=card.task, name=card.name, version=card.version, sha256=digest.hexdigest(), starter=card.starter
    )
    return Model(card, weights, identity)


def save_model(folder: Path, card: Card, weights: Weights) -> None:
    stored = save({name: np.ascontiguousarray(array) for name, array in weights.items()})
    metadata = Metadata(
        **card.model_dump(include=set(Card.model_fields)),
        format_version=FORMAT_VERSION,
        monai_version=version("monai"),
        pytorch_version=version("torch"),
        numpy_version=version("numpy"),
        weights_sha256=hashlib.sha256(stored).hexdigest(),
    )
    described = (metadata.model_dump_json(indent=2) + "\n").encode()
    for name, content in zip(BUNDLE_FILES, (stored, described, card_as_markdown(card).encode()), strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
