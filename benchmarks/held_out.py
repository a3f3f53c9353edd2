"""Models that have never seen the pictures on which a benchmark scores them."""

import csv
import subprocess
import sys
from functools import cache
from pathlib import Path

from analyzers.models.folder import ModelChoice
from analyzers.pipeline import Pipeline
from analyzers.training.folds import WITHOUT_SOURCES
from analyzers.training.run import held_out_folder
from benchmarks.footage import HELD_OUT_FOLDS, WORK
from tests.support.node import COMMAND
from tests.support.requirements import data

MANIFESTS, CACHE = Path("build/manifests"), Path("build/features")
SOURCES = WITHOUT_SOURCES
LEFT_OUT = {"stool": ["ENDOANGEL"]} | dict.fromkeys(("lesions", "mayo"), ("CP-CHILD-A", "Colon10K", "BKAI-IGH"))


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
        subprocess.run([*COMMAND, "train", task, manifest, "--out", folder, "--cache", CACHE], check=True)
    return folder


@cache
def held_out_pipeline(fold):
    """The pipeline with the stool, polyp and Mayo models that training made without this fold, or without SOURCES."""
    folders = {task: held_out_folder(CACHE, task, fold if fold == SOURCES else f"fold {fold}") for task in LEFT_OUT}
    for task, sources in LEFT_OUT.items():
        if not folders[task].exists():
            options = [
                "--out",
                WORK / "all-folds" / task,
                "--cache",
                CACHE,
                *(f"--leave-out={name}" for name in sources),
            ]
            subprocess.run([*COMMAND, "train", task, manifest_of(task), *options], check=True)
    return Pipeline(ModelChoice(**folders))
