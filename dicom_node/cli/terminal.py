"""Print and show progress. Text from files is never read as markup or as escape codes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from analyzers.progress import Progress

if TYPE_CHECKING:
    from dicom_node.config.settings import Config
    from dicom_node.store.database import Store

ConfigFile = Annotated[
    Path, typer.Option("--config", "-c", envvar="ENDONODE_CONFIG", metavar="FILE", help="The node's TOML file.")
]
DEFAULT_CONFIG = Path("endonode.toml")

_output, _errors = Console(highlight=False), Console(stderr=True, highlight=False)


def read_config(config: Path) -> "Config":
    from dicom_node.config.settings import load_config
    from dicom_node.config.time_zone import adopt_time_zone

    settings = load_config(config)
    adopt_time_zone(settings.time_zone)
    return settings


def open_store(config: Path) -> tuple["Config", "Store"]:
    from dicom_node.store.database import Store

    settings = read_config(config)
    return settings, Store.of(settings)


def say(line: str = "", style: str = "") -> None:
    _output.print(_inert(line, style), soft_wrap=True)


def complain(line: str) -> None:
    _errors.print(_inert(f"error: {line}", "red"), soft_wrap=True)


def show_table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in titles:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*(_inert(str(cell)) for cell in row))
    # In a pipe, a row stays on one line for grep.
    (_output if _output.is_terminal else Console(width=10_000)).print(table)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal; elsewhere, a line for each quarter of a stage."""
    columns = (progress.TextColumn("{task.description}"), progress.BarColumn(), progress.TaskProgressColumn())
    with progress.Progress(*columns, console=_errors, transient=True, disable=not _errors.is_terminal) as bar:
        task, told = bar.add_task("Starting", total=1), set()

        def update(stage: str, share: float) -> None:
            bar.update(task, description=stage, completed=share)
            if not _errors.is_terminal and (mark := (stage, int(share * 4))) not in told:
                told.add(mark)
                _errors.print(f"{stage}: {share:.0%}")

        yield update


def _inert(text: str, style: str = "") -> Text:
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text), style)
