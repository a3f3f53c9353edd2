"""Train each published recipe on the public data, and grade a study with it through a node: make recipes."""

import csv
import sys
import time
from contextlib import closing
from pathlib import Path
from subprocess import run
from tempfile import TemporaryDirectory

from analyzers.findings import StudyFindings
from analyzers.models.folder import load_model
from benchmarks.footage import WORK
from benchmarks.held_out import MANIFESTS, manifest_rows
from reporting.wording import verdict_of
from tests.support.findings import stills
from tests.support.node import COMMAND, Node
from tests.support.requirements import real

# Far smaller and shorter than published, so that a CPU gets through them.
RUNS = {
    "weak-labels": ("mayo", "--side=128", "--epochs=2"),
    "uc-former": ("mayo", "--side=112", "--epochs=2"),
    "per-code": ("diagnosis", "--side=96", "--epochs=2"),
    "two-stage": ("cleansing", "--side=96", "--epochs=3", "--depth=18"),
    "patches-resnet": ("histology", "--side=64", "--epochs=1"),
}
STUDIES = {
    "mayo": ("colitis", {"mayo": "3"}),
    "diagnosis": ("colitis", {"mayo": "3"}),
    "cleansing": ("capsule", {"cleansing": "5"}),
    "histology": ("histology", {"histology": "neoplastic"}),
}


def train(recipe, folder):
    task, *options = RUNS[recipe]
    rows = manifest_rows(task)
    if task == "mayo":  # A quarter of the stand-ins for grade 0.
        rows = [row for index, row in enumerate(rows) if row["stand_in"] != "1" or index % 4 == 0]
    with (manifest := MANIFESTS / f"{recipe}.csv").open("w") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    start = time.monotonic()
    run([*COMMAND, "train", task, manifest, "--recipe", recipe, "--out", folder, *options], check=True)
    print(f"{recipe} took {(time.monotonic() - start) / 60:.1f} minutes", flush=True)


def grade_through_a_node(folders):
    with TemporaryDirectory() as scratch, closing(Node(Path(scratch)).start()) as node:
        for number, folder in enumerate(folders, start=1):
            model = load_model(folder).identity
            assert (done := node.command("models", "install", folder)).returncode == 0, done.stderr
            dataset, wanted = STUDIES[model.task]
            node.push(*stills(real(dataset, 3, **wanted), StudyInstanceUID=f"1.{number}"))
            node.reaches("delivered", f"1.{number}")
            result = StudyFindings.model_validate_json((node.folder_of(f"1.{number}") / "findings.json").read_bytes())
            assert model in result.models
            print(
                folder.name, [verdict_of(found) for found in result.findings if found.model == model.task], flush=True
            )
            node.command("models", "rollback", model.task)


if __name__ == "__main__":
    folders = [(WORK / "recipes" / recipe).resolve() for recipe in sys.argv[1:] or RUNS]
    for folder in (folder for folder in folders if not (folder / "validation").exists()):
        train(folder.name, folder)
    grade_through_a_node(folders)
