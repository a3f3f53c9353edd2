"""A warm pipeline on the GPU beside the same machine's CPU, each with two cores and with all."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

from benchmarks.footage import Footage
from benchmarks.measure import seconds_of, tell
from tests.support.requirements import data

VIDEO = Footage("H.264, 3 minutes", 180, 6)


def measured(video):
    from analyzers.media.sources import sources_at
    from analyzers.models.folder import ModelChoice
    from analyzers.pipeline import Pipeline
    from analyzers.request import Request

    requests = {
        "3 minutes of HD video": Request("1", sources_at(video)),
        "A clip of 9 seconds, exhaustively": Request(
            "1", sources_at(data() / "videos/colonoscopy.mp4"), exhaustive=True
        ),
        "40 stills": Request("1", sources_at(data() / "histology/images")[:40]),
    }
    pipeline, results = Pipeline(ModelChoice()), {}
    pipeline.warm_up()
    for name, request in requests.items():
        found = []
        seconds = seconds_of(
            lambda request=request, found=found: found.extend(pipeline.analyze(request).findings.findings)
        )
        results[name] = seconds, {(one.name, one.site, one.number): one.value for one in found}
    return results


def in_process(cores, with_gpu):
    own_cores, environment = os.sched_getaffinity(0), os.environ.copy()
    os.sched_setaffinity(0, sorted(own_cores)[:cores])
    os.environ.update({} if with_gpu else {"CUDA_VISIBLE_DEVICES": ""})
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(measured, VIDEO.path).result()
    finally:
        os.sched_setaffinity(0, own_cores)
        os.environ.clear()
        os.environ.update(environment)


def run():
    from analyzers.models.cuda import has_cuda

    if not has_cuda():
        tell("CUDA", "no GPU")
        return
    for cores in (2, len(os.sched_getaffinity(0))):
        on_gpu, on_cpu = in_process(cores, True), in_process(cores, False)
        for name, (seconds, found) in on_gpu.items():
            cpu_seconds, expected = on_cpu[name]
            keys = found.keys() | expected.keys()
            different = [
                (key[0], found.get(key), expected.get(key)) for key in keys if found.get(key) != expected.get(key)
            ]
            tell(f"{name}, {cores} cores", f"{seconds:.1f} s against {cpu_seconds:.1f} s, {cpu_seconds / seconds:.1f}x")
            tell("  findings that differ", f"{len(different)} of {len(keys)} {different}")
