"""A model that has never seen the pictures from which the test videos are spliced."""

import csv
import subprocess
import sys
from pathlib import Path

from benchmarks.footage import HELD_OUT_FOLDS, WORK
from tests.support.node import COMMAND
from tests.support.requirements import data

MANIFESTS = Path("build/manifests")


def manifest_of(task):
    if not (path := MANIFESTS / f"{task}.csv").exists():
        subprocess.run([sys.executable, "scripts/starter_manifests.py", data(), MANIFESTS], check=True)
    return path


def manifest_rows(task):
    with manifest_of(task).open() as file:
        return list(csv.DictReader(file))


def held_out_model(task):
    """The starter's recipe without the first two folds. Trained on first use."""
    folder = (WORK / "models" / task).resolve()
    if not (folder / "docs").exists():
        rows = [row for row in manifest_rows(task) if row["fold"] not in HELD_OUT_FOLDS]
        with (manifest := MANIFESTS / f"{task}-held-out.csv").open("w") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        subprocess.run([*COMMAND, "train", task, manifest, "--out", folder, "--cache", "build/features"], check=True)
    return folder
