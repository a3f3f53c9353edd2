"""Train one task from a manifest into a model folder."""

import tomllib
from collections import Counter
from pathlib import Path

import torch
from pydantic import ValidationError

from analyzers.errors import ManifestError, ModelError, first_line
from analyzers.models.card import Card, Provenance
from analyzers.models.folder import save_model
from analyzers.training import gates, mayo
from analyzers.training.features import Workspace
from analyzers.training.manifest import read_manifest

RECIPES = {"examination": gates.EXAMINATION, "readability": gates.READABILITY, "view": gates.VIEW, "mayo": mayo.RECIPE}


def train(task: str, manifest: Path, out: Path, workspace: Workspace, provenance_file: Path | None = None) -> Card:
    if task not in RECIPES:
        raise ManifestError(f"there is no task {task!r}: choose from {', '.join(RECIPES)}")
    recipe = RECIPES[task]
    provenance = _read_provenance(provenance_file, task) if provenance_file else Provenance(name=f"site-{task}")
    examples = read_manifest(manifest, recipe.labels.__contains__, f"one of {', '.join(recipe.labels)}")
    out.mkdir(parents=True, exist_ok=True)  # Fails now, not after the training.
    torch.manual_seed(workspace.seed)
    trained = recipe.train(examples, workspace)
    card = Card(
        **provenance.model_dump() | {"limits": provenance.limits + trained.limits},
        task=task,
        description=recipe.description,
        preprocessing=recipe.preprocessing,
        classes=trained.classes,
        settings=trained.settings,
        examples=dict(sorted(Counter(example.label for example in examples).items())),
        figures=trained.figures,
    )
    save_model(out, card, trained.weights)
    return card


def _read_provenance(path: Path, task: str) -> Provenance:
    try:
        return Provenance.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig"))[task])
    except KeyError as error:
        raise ModelError(f"{path} has no [{task}] table") from error
    except (OSError, tomllib.TOMLDecodeError, ValidationError) as error:
        raise ModelError(f"{path} cannot be used for the card: {first_line(error)}") from error
