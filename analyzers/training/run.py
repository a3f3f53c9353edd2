"""Train one task from a manifest into a model folder."""

import hashlib
import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from pydantic import ValidationError

from analyzers.datasets.manifest import Example, SegmentNames, read_manifest, with_folds
from analyzers.datasets.picking import Picker
from analyzers.errors import ManifestError, ModelError, first_line
from analyzers.models.card import Card, Provenance
from analyzers.models.folder import save_model
from analyzers.training.features import Schedule, Workspace, digest_of
from analyzers.training.recipe import Recipe
from analyzers.validation import leaks
from analyzers.validation.report import write_report
from analyzers.validation.tasks import task_named, tasks_module


def train(
    task: str,
    manifest: Path,
    out: Path,
    workspace: Workspace,
    provenance_file: Path | None = None,
    recipe_name: str = "default",
    segment_names: SegmentNames | None = None,
) -> Card:
    """Train the model, and write its folder."""
    recipe = recipe_of(task, recipe_name)
    schedule = _schedule(recipe, workspace.schedule)
    provenance = _read_provenance(provenance_file, task) if provenance_file else Provenance(name=f"site-{task}")
    rows = with_folds(read_manifest(manifest, recipe.labels, task, segment_names), manifest)
    _check_left_out(workspace.left_out, recipe, rows)
    seen = leaks.Seen.of(rows)
    out.mkdir(parents=True, exist_ok=True)  # Fails now, not after the training.
    models = workspace.helpers.load()
    picker = Picker(task, task_named(task).picking, models, workspace.cache / "frames", segment_names)
    examples, empty = picker.pictures(rows, workspace.progress)
    if not examples:
        raise ManifestError(f"no row of {manifest} has a frame that can be used")
    facts = [
        (digest_of(found), found.label, found.fold, found.group, found.stand_in, found.source) for found in examples
    ]
    choices = task, recipe_name, schedule, workspace.seed, sorted(workspace.left_out)
    run = hashlib.sha256(repr((choices, facts)).encode()).hexdigest()[:16]
    workspace = replace(workspace, schedule=schedule, run=run)
    trained = recipe.train(examples, workspace)
    card = Card(
        **provenance.model_dump(),
        task=task,
        recipe=recipe_name,
        description=recipe.description,
        preprocessing=recipe.preprocessing,
        classes=trained.classes,
        absent=trained.absent + [name for name in recipe.labels.classes if name not in trained.classes],
        settings=trained.settings | {name: value for name, value in asdict(schedule).items() if value},
        examples=dict(sorted(Counter(example.label for example in examples).items())),
        figures=trained.figures,
    )
    save_model(out, card, trained.weights)
    for split, model in trained.held_out.items():
        own = card.model_copy(
            update={"name": f"{card.name} without {split}", "settings": model.settings, "figures": {}}
        )
        save_model(held_out_folder(workspace.cache, task, split), own, model.weights)
    notes = [
        "Each picture was scored by a model that was trained without its fold.",
        *(f"{place} gave no usable frame, and was left out." for place in empty),
        *(f"The class {name} has too few examples, and is never predicted." for name in card.absent),
    ]
    questions = [part for question in trained.questions for part in question.by_picture_and_case()]
    write_report(out / leaks.FOLDER, f"{card.name}, out of fold", questions, notes, trained.illustrations)
    seen.save(out)
    workspace.forget_checkpoints()
    return card


def held_out_folder(cache: Path, task: str, split: str) -> Path:
    return cache / "held-out" / task / split.replace(" ", "-")


def _check_left_out(names: Sequence[str], recipe: Recipe, rows: Sequence[Example]) -> None:
    if names and not recipe.can_leave_out_sources:
        raise ManifestError("this recipe takes no --leave-out")
    if unknown := sorted(set(names) - {row.source for row in rows}):
        raise ManifestError(f"no row has the source {unknown[0]!r}")
    if lost := sorted({row.label for row in rows} - {row.label for row in rows if row.source not in names}):
        raise ManifestError(f"without {', '.join(names)}, no row has the label {lost[0]!r}")


def recipe_of(task: str, name: str = "default") -> Recipe:
    recipes: dict[str, Recipe] = tasks_module(task).RECIPES[task]
    if name not in recipes:
        raise ManifestError(f"{task} has no recipe {name!r}: choose from {', '.join(recipes)}")
    return recipes[name]


def _schedule(recipe: Recipe, wanted: Schedule) -> Schedule:
    changes = {name: value for name, value in asdict(wanted).items() if value}
    if fixed := [name for name in changes if not getattr(recipe.schedule, name)]:
        raise ManifestError(f"this recipe takes no --{fixed[0]}")
    if wanted.depth not in (0, 18, 50):
        raise ManifestError("--depth is 18 or 50")
    return replace(recipe.schedule, **changes)


def _read_provenance(path: Path, task: str) -> Provenance:
    try:
        return Provenance.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig"))[task])
    except KeyError as error:
        raise ModelError(f"{path} has no [{task}] table") from error
    except (OSError, tomllib.TOMLDecodeError, ValidationError) as error:
        raise ModelError(f"{path} cannot be used for the card: {first_line(error)}") from error
