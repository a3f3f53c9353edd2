"""Train one task from a manifest into a model folder."""

import tomllib
from collections import Counter
from pathlib import Path

import torch
from pydantic import ValidationError

from analyzers.errors import ManifestError, ModelError, first_line
from analyzers.models.card import Card, Provenance
from analyzers.models.folder import save_model
from analyzers.training import cleansing, diagnosis, gates, histology, lesions, mayo
from analyzers.training.features import Workspace
from analyzers.training.manifest import read_manifest

RECIPES = {
    "examination": {"default": gates.EXAMINATION},
    "readability": {"default": gates.READABILITY},
    "view": {"default": gates.VIEW},
    "mayo": {"default": mayo.RECIPE},
    "lesions": {"default": lesions.RECIPE},
    "histology": {"default": histology.CROP_RECIPE, "patches": histology.PATCH_RECIPE},
    "diagnosis": {"default": diagnosis.RECIPE},
    "cleansing": cleansing.RECIPES,
}


def train(
    task: str,
    manifest: Path,
    out: Path,
    workspace: Workspace,
    provenance_file: Path | None = None,
    recipe_name: str = "default",
) -> Card:
    if task not in RECIPES:
        raise ManifestError(f"there is no task {task!r}: choose from {', '.join(RECIPES)}")
    if (recipe := RECIPES[task].get(recipe_name)) is None:
        raise ManifestError(f"{task} has no recipe {recipe_name!r}: choose from {', '.join(RECIPES[task])}")
    provenance = _read_provenance(provenance_file, task) if provenance_file else Provenance(name=f"site-{task}")
    examples = read_manifest(manifest, recipe.labels)
    out.mkdir(parents=True, exist_ok=True)  # Fails now, not after the training.
    torch.manual_seed(workspace.seed)
    trained = recipe.train(examples, workspace)
    card = Card(
        **provenance.model_dump(),
        task=task,
        recipe=recipe_name,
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
