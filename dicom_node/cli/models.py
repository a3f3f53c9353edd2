"""Commands about models."""

import getpass
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dicom_node.cli.terminal import DEFAULT_CONFIG, ConfigFile, open_store, say, show_table

if TYPE_CHECKING:
    from analyzers.models.folder import ModelChoice

app = typer.Typer(help="List, install and roll back models, or fetch what they need for offline use.")
OptionalConfig = Annotated[Path | None, typer.Option(metavar="FILE", help="List this node's models.")]


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, config: OptionalConfig = None) -> None:
    if context.invoked_subcommand is None:
        list_models(config)


@app.command("list")
def list_models(config: OptionalConfig = None) -> None:
    """Show the model that serves each task."""
    choice = models_in_use(config)
    rows = [
        (
            task,
            model.card.name,
            model.card.version,
            "yes" if model.card.starter else "no",
            model.identity.sha256[:12],
            folder,
        )
        for (task, folder), model in zip(choice, choice.load().values(), strict=True)
    ]
    show_table(["Task", "Model", "Version", "Starter", "Hash", "Folder (its card is docs/README.md)"], rows)


@app.command()
def fetch(
    to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also copy it here, for a site without internet.")
    ] = None,
) -> None:
    """Download the shared encoder, 88 MB. Every other model comes with the package."""
    from analyzers.models.pretrained import ENCODER_FILE, ENCODER_NAME, FOLDER_VARIABLE, encoder_weights

    weights = encoder_weights()
    say(f"{ENCODER_NAME} is at {weights} and matches its hash.")
    if to:
        to.mkdir(parents=True, exist_ok=True)
        if weights.resolve() != (to / ENCODER_FILE).resolve():
            shutil.copyfile(weights, to / ENCODER_FILE)
        say(f"Copied to {to}. On the offline machine, set {FOLDER_VARIABLE} to that folder.")


@app.command()
def install(folder: Annotated[Path, typer.Argument(metavar="DIR")], config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Switch a node to a model, from its next study on. It need not be stopped."""
    from dicom_node.admin import installed

    say(installed.install(*open_store(config), folder, getpass.getuser()))


@app.command()
def rollback(task: str, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Return to the model that served a task before the last install."""
    from dicom_node.admin import installed

    say(installed.roll_back(*open_store(config), task, getpass.getuser()))


def models_in_use(config: Path | None) -> "ModelChoice":
    from analyzers.models.folder import ModelChoice
    from dicom_node.admin.installed import models_of
    from dicom_node.config.settings import load_config

    return models_of(load_config(config)) if config else ModelChoice()
