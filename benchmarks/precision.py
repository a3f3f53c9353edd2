"""Each model's AUROC through this machine's runtime, beside eager torch in fp32 on the same pictures."""

import csv
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from analyzers.models import runtime
from analyzers.models.folder import ModelChoice
from analyzers.progress import no_progress
from analyzers.sampling import evenly
from analyzers.validation.evaluate import Evaluation
from benchmarks.held_out import manifest_rows
from benchmarks.measure import tell

PICTURES = 40


def eager(network):
    return torch.inference_mode()(lambda value: network.eval()(torch.tensor(np.array(value)).float()[None])[0].numpy())


def areas(mode):
    if mode == "fp32":
        torch.set_num_threads(1)
        runtime.has_cuda, runtime.BatchedNetwork = lambda: True, eager
    elif mode == "the CPU":
        runtime.has_cuda = lambda: False
    found = {}
    for task, folder in ModelChoice():
        rows = sorted((row for row in manifest_rows(task) if row["stand_in"] != "1"), key=lambda row: row["label"])
        with TemporaryDirectory() as scratch:
            with (manifest := Path(scratch, "manifest.csv")).open("w") as file:
                csv.writer(file).writerows([rows[0], *(row.values() for row in evenly(rows, PICTURES))])
            for question in Evaluation(ModelChoice(), no_progress).run(folder, manifest, Path(scratch)):
                splits = question["splits"].items()
                found |= {
                    (task, question["name"], name): split["AUROC"].value for name, split in splits if "AUROC" in split
                }
    return found


def run():
    modes = ["the CPU", *["CUDA"] * runtime.has_cuda()]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        exact, *served = pool.map(areas, ["fp32", *modes])
    for mode, found in zip(modes, served, strict=True):
        for task in dict.fromkeys(key[0] for key in exact):
            gap = max(abs(found[key] - area) for key, area in exact.items() if key[0] == task)
            tell(f"Largest difference in AUROC on {mode}, {task}", f"{gap:.4f}", gap <= 0.005)
