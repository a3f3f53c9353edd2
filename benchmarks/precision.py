"""Each model's answers through this machine's runtimes, beside eager torch in fp32 on the same pictures."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache

import numpy as np

from analyzers.datasets.manifest import read_manifest
from analyzers.models import runtime
from analyzers.models.folder import ModelChoice
from analyzers.pipeline import Pipeline
from analyzers.training.run import recipe_of
from analyzers.utilities.parallel import THREADS
from analyzers.utilities.thinning import evenly
from analyzers.validation.metrics import auroc
from analyzers.validation.serving import Case
from analyzers.validation.tasks import task_named
from benchmarks.held_out import manifest_of
from benchmarks.measure import tell

PICTURES = 200


def use(mode):
    if mode == "the CPU":
        runtime.has_cuda = lambda: False
    elif mode == "fp32":
        import torch

        def eager(network):
            network.eval()
            return torch.inference_mode()(lambda value: network(torch.tensor(np.array(value)).float()[None])[0].numpy())

        torch.set_num_threads(1)
        runtime.core().set_property("CPU", {"INFERENCE_PRECISION_HINT": "f32"})  # For the text networks.
        runtime.has_cuda, runtime.BatchedNetwork = lambda: True, eager


@cache
def pipeline():
    return Pipeline(ModelChoice())


def questions(task, examples):
    served = pipeline()
    with ThreadPoolExecutor(THREADS) as pool:
        answers = list(pool.map(lambda example: task_named(task).answer(Case(served, [example])), examples))
    return [question.counted() for question in task_named(task).questions(served.models[task], examples, answers)]


def compare(exact, served):
    """AUROC is over the cases that both answered: the others are counted among the answers that differ."""
    gaps, different = [], 0
    for reference, question in zip(exact, served, strict=True):
        both = (reference.predicted >= 0) & (question.predicted >= 0)
        different += (reference.predicted != question.predicted).sum()
        for (_, truth, _, expected), (*_, score) in zip(reference.splits(), question.splits(), strict=True):
            if 0 < truth[both].mean() < 1:
                gaps.append((auroc(truth[both], expected[both]), auroc(truth[both], score[both])))
    expected, found = max(gaps, key=lambda pair: (abs(pair[0] - pair[1]), -pair[0]))
    answers = sum(len(question.truth) for question in exact)
    figure = f"AUROC {found:.4f} against {expected:.4f} where they differ most; {different} of {answers} answers differ"
    return figure, abs(found - expected) <= 0.005


def run():
    modes, spawn = ["the CPU", "CUDA"] if runtime.has_cuda() else ["the CPU"], multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        pools = [stack.enter_context(ProcessPoolExecutor(1, spawn, use, [mode])) for mode in ("fp32", *modes)]
        for task, _ in ModelChoice():
            rows = read_manifest(manifest_of(task), recipe_of(task).labels, task)
            examples = evenly(sorted((row for row in rows if not row.stand_in), key=lambda row: row.label), PICTURES)
            exact, *served = [pool.submit(questions, task, examples) for pool in pools]
            for mode, found in zip(modes, served, strict=True):
                tell(f"{task} on {mode}", *compare(exact.result(), found.result()))
