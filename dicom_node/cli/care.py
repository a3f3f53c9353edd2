"""Commands that set a node up and keep it safe."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from dicom_node.cli.terminal import DEFAULT_CONFIG, ConfigFile, open_store, progress_bar, say

Backup = Annotated[Path, typer.Argument(metavar="DIR")]


def init(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Write a commented config file to start from."""
    with config.open("xb") as file:
        file.write((files("dicom_node") / "example.toml").read_bytes())
    say(f"Wrote {config}. Enter your scopes, PACS and EHR in it, and then run `endonode check`.")


def backup(folder: Backup, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Copy the database and the files, while the node runs. A later backup to DIR copies only what is new."""
    from dicom_node.admin.backup import back_up

    with progress_bar() as progress:
        count = back_up(open_store(config)[1], folder, progress)
    say(f"{folder} holds {count} studies. It has patients' data, and no copy of the config.")


def restore(
    folder: Backup,
    config: ConfigFile = DEFAULT_CONFIG,
    previous: Annotated[
        bool, typer.Option("--previous", help="If the last backup was interrupted, the one before.")
    ] = False,
) -> None:
    """Fill an empty node from a backup, on SQLite or PostgreSQL."""
    from dicom_node.admin import backup

    with progress_bar() as progress:
        count = backup.restore(open_store(config)[1], folder, progress, previous=previous)
    say(f"Restored {count} studies. Pending work goes on when the node starts.")
