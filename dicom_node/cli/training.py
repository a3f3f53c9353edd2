"""Commands that make and test a site's own models."""

import getpass
import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dicom_node.cli.models import models_in_use
from dicom_node.cli.terminal import DEFAULT_CONFIG, ConfigFile, open_store, progress_bar, say, show_table
from dicom_node.errors import OperationError

if TYPE_CHECKING:
    from analyzers.datasets.manifest import SegmentNames

Manifest = Annotated[Path, typer.Argument(help="A CSV with the columns file and label, or a folder of class folders.")]
Helpers = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="Use this node's other models and segment names.")
]
_SMALLER = "To make a published recipe smaller"
_RECIPES = "As published: weak-labels and uc-former (mayo), per-code, two-stage (cleansing), patches-resnet."


def train(
    task: Annotated[str, typer.Argument(help="One of the tasks that `endonode models` lists.")],
    manifest: Manifest,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")],
    recipe: Annotated[str, typer.Option(metavar="NAME", help=_RECIPES)] = "default",
    card: Annotated[
        Path | None, typer.Option(metavar="FILE", help="TOML with the card's name, data and terms.")
    ] = None,
    cache: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep encoded pictures for another run.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    leave_out: Annotated[
        list[str] | None, typer.Option(metavar="SOURCE", help="Also score a model that never saw it. Repeat for more.")
    ] = None,
    config: Helpers = None,
    side: Annotated[int | None, typer.Option(min=28, max=896, help="In pixels.", rich_help_panel=_SMALLER)] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="At most.", rich_help_panel=_SMALLER)] = None,
    depth: Annotated[int | None, typer.Option(help="Of the ResNet: 18 or 50.", rich_help_panel=_SMALLER)] = None,
) -> None:
    """Train a model, and measure it by cross-validation. The same command resumes after an interruption."""
    from analyzers.training import run
    from analyzers.training.features import Schedule, Workspace

    os.umask(0o077)  # Frames of patients' videos are kept there.
    work, schedule = cache or out / ".unfinished", Schedule(side or 0, epochs or 0, depth or 0)
    with progress_bar() as progress:
        workspace = Workspace(work, progress, seed, schedule, models_in_use(config), leave_out or ())
        trained = run.train(task, manifest, out, workspace, card, recipe, _segment_names(config))
    if not cache:
        shutil.rmtree(work)
    show_table(
        ["Out of fold", "Value (95% interval)", "Count"], [(name, f, f.count) for name, f in trained.figures.items()]
    )
    for name in trained.absent:
        say(f"The class {name} has too few examples, and is never predicted.", "yellow")
    say(f"Read {out / 'validation/report.html'}. To use the model, run `endonode models install {out}`.")


def evaluate(
    model: Annotated[Path, typer.Argument(help="A model folder, or the name of a task for the model in use.")],
    manifest: Manifest,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets report.html and report.json.")] = Path("evaluation"),
    against: Annotated[Path | None, typer.Option(metavar="MODEL", help="Compare with a second model.")] = None,
    reader: Annotated[str, typer.Option(metavar="COLUMN", help="Compare with a column of readers' labels.")] = "",
    config: Helpers = None,
) -> None:
    """Score a model on labelled studies, through the path that serves patients."""
    if against and reader:
        raise OperationError("give --against or --reader, not both")
    from analyzers.validation.evaluate import Evaluation

    helpers = models_in_use(config)

    def folder_of(name: Path) -> Path:
        return name if name.exists() else dict(helpers).get(str(name), name)

    with progress_bar() as progress:
        questions = Evaluation(helpers, progress, _segment_names(config)).run(
            folder_of(model), manifest, out, against and folder_of(against), reader
        )
    for found in questions:
        areas = {f"AUROC, {name}": split["AUROC"] for name, split in found["splits"].items() if "AUROC" in split}
        rows = [(name, figure, figure.count) for name, figure in (found["figures"] | areas).items()]
        show_table([found["name"], "Value (95% interval)", "Count"], rows)
        if test := found["mcnemar"]:
            say(f"McNemar's test against {test['against']}: p = {test['p']:.3g}")
    say(f"Read {out / 'report.html'}.")


def _segment_names(config: Path | None) -> "SegmentNames":
    from dicom_node.config.settings import load_config

    return load_config(config).segments if config else {}


def export(
    out: Annotated[Path, typer.Option(metavar="DIR", help="An empty folder, for a manifest of each task.")],
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Turn the signed results into manifests, with pseudonyms and masked copies of the frames."""
    from dicom_node.admin.export import export_signed
    from dicom_node.admin.installed import models_of
    from dicom_node.store.tables import AuditEntry

    settings, store = open_store(config)
    with progress_bar() as progress:
        exported = export_signed(store, out, progress, models_of(settings))
    with store.writing() as session:
        detail = f"{exported.rows}, {exported.withheld} withheld"
        session.add(AuditEntry(actor=getpass.getuser(), action="export for training", detail=detail))
    show_table(["Manifest", "Pictures"], [(out / f"{task}.csv", count) for task, count in exported.rows.items()])
    say(f"Pictures withheld, as text may still show in them: {exported.withheld}.")
    say("Text is masked by a detector, which can miss some. Look through the pictures before they leave the hospital.")
