"""What a test may need from outside. Without it the test skips; where ENDONODE_REQUIRE_ALL is set, it fails."""

import csv
import os
import shutil
import sys
from pathlib import Path

import pytest


def missing(reason):
    (pytest.fail if os.environ.get("ENDONODE_REQUIRE_ALL") else pytest.skip)(reason)


def program(name):
    # pynetdicom puts its own storescu and echoscu beside the interpreter.
    folders = [folder for folder in os.environ["PATH"].split(os.pathsep) if Path(folder) != Path(sys.executable).parent]
    return shutil.which(name, path=os.pathsep.join([*folders, "/usr/sbin"])) or missing(f"{name} is not installed")


def data():
    folder = os.environ.get("ENDONODE_DATA")
    return Path(folder).resolve() if folder else missing("ENDONODE_DATA does not name the folder of real data")


def real(dataset, count=None, **wanted):
    """Files of one public set whose labels match, spread evenly over it."""
    with (data() / dataset / "labels.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if all(row[column] == value for column, value in wanted.items())]
    return [data() / dataset / row["file"] for row in rows[:: max(1, len(rows) // (count or len(rows)))][:count]]
