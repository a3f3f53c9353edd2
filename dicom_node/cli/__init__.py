"""The `endonode` command. Each command imports what it needs, so that a quick one stays quick."""

import sys
from collections.abc import Callable, Sequence

import typer

from analyzers.errors import EndonodeError
from dicom_node.cli import care, files, models, node, studies, training, users
from dicom_node.cli.terminal import complain

app = typer.Typer(
    help="Grade endoscopy studies, and return DICOM Structured Reports and HL7 results.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_PANELS: dict[str, Sequence[Callable[..., None]]] = {
    "Run": (care.init, node.check, node.serve, node.demo, files.analyze, files.send),
    "Operate": (
        studies.status,
        studies.retry,
        studies.reanalyze,
        studies.resend,
        studies.reconcile,
        studies.split,
        studies.retract,
    ),
    "Keep": (care.backup, care.restore),
    "Models": (training.export, training.train, training.evaluate),
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(users.app, name="users", rich_help_panel="Operate")
app.add_typer(models.app, name="models", rich_help_panel="Models")


def main() -> None:
    try:
        app(prog_name="endonode")
    except EndonodeError as error:
        complain(str(error))
        sys.exit(1)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(1)
