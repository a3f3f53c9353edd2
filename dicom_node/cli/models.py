"""Commands about models."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from dicom_node.cli.terminal import progress_bar, say, show_table

app = typer.Typer(help="List the models, or fetch what they need for offline use.")
OptionalConfig = Annotated[Path | None, typer.Option(metavar="FILE", help="List this node's models.")]


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, config: OptionalConfig = None) -> None:
    if context.invoked_subcommand is None:
        list_models(config)


@app.command("list")
def list_models(config: OptionalConfig = None) -> None:
    """Show the model that serves each task."""
    from analyzers.models.folder import ModelChoice
    from dicom_node.config import load_config

    choice = load_config(config).models if config else ModelChoice()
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


def train(
    task: Annotated[str, typer.Argument(help="One of the tasks that `endonode models` lists.")],
    manifest: Annotated[Path, typer.Argument(help="A CSV with the columns file and label.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")],
    card: Annotated[
        Path | None, typer.Option(metavar="FILE", help="TOML with the card's name, data and terms.")
    ] = None,
    cache: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep encoded pictures for another run.")] = None,
    recipe: Annotated[str, typer.Option(help="Histology also has `patches`, and cleansing `gray-s-b`.")] = "default",
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Train a model on labelled pictures, and measure it by cross-validation."""
    from analyzers.training import run
    from analyzers.training.features import Workspace

    with TemporaryDirectory() as scratch, progress_bar() as progress:
        trained = run.train(task, manifest, out, Workspace(cache or Path(scratch), progress, seed), card, recipe)
    rows = [(name, figure, figure.count) for name, figure in trained.figures.items()]
    show_table(["Out of fold", "Value (95% interval)", "Count"], rows)
    say(f"Wrote {out}. To use it, set `{task}` to that folder under [models] in the config.")
