"""The fast path beside the exhaustive mode, and that mode beside itself on the same scenes at another bit rate.

The latter scores every frame, so without a GPU there is time for only two videos.
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache

from analyzers.media.sources import sources_at
from analyzers.models.cuda import has_cuda
from analyzers.models.folder import ModelChoice
from analyzers.parallel import CORES
from analyzers.pipeline import Pipeline
from analyzers.request import Request
from benchmarks.footage import Footage
from benchmarks.held_out import held_out_model
from benchmarks.measure import tell
from tests.support.requirements import data

FIRST_SEED = 21
"""The rules for sampling were chosen on seeds from 1000."""
ENCODED_TWICE = 8


@cache
def pipeline():
    return Pipeline(ModelChoice(mayo=held_out_model("mayo"), readability=held_out_model("readability")))


def grades(path, exhaustive):
    """Each segment's grade and its probability."""
    request = Request("1", sources_at(path), "colonoscopy", ["mayo"], exhaustive=exhaustive)
    return {
        found.site: (found.value, found.probabilities.get(str(found.value), 0))
        for found in pipeline().analyze(request).findings.findings
        if found.name == "subscore"
    }


def spliced(seed):
    """For each segment: fast, exhaustive and, in some videos, exhaustive again."""
    footage = Footage(f"agreement {seed}", 8 * 27, seed, height=540, rate=10, bits_per_second=2_000_000)
    runs = [grades(footage.path, False), grades(footage.path, True)]
    if seed < FIRST_SEED + ENCODED_TWICE:
        runs.append(grades(replace(footage, name=f"agreement {seed} again", bits_per_second=1_500_000).path, True))
    return [[run.get(site, (None, 0)) for run in runs] for site in set().union(*runs) - {"overall"}]


def real_clip(path):
    return [grades(path, exhaustive)["overall"] for exhaustive in (False, True)]


def share(rows, first, second):
    same = sum(row[first][0] == row[second][0] for row in rows)
    return f"{same} of {len(rows)}, {same / len(rows):.0%}"


def run():
    for task in ("mayo", "readability"):
        held_out_model(task)
    with ProcessPoolExecutor(max(1, CORES // 2), multiprocessing.get_context("spawn")) as pool:
        videos = pool.map(spliced, range(FIRST_SEED, FIRST_SEED + (16 if has_cuda() else 2)))
        clips = list(pool.map(real_clip, sorted(data().glob("videos/*.mp4"))))
    rows = [row for video in videos for row in video]
    gaps = [fast[0] - every[0] for fast, every, *_ in rows if None not in (fast[0], every[0]) and fast[0] != every[0]]
    different = sum(fast[0] != every[0] for fast, every, *_ in rows)
    tell("Segments with the same grade", share(rows, 0, 1), different <= 0.05 * len(rows))
    tell("  of those that are not marked borderline", share([row for row in rows if row[0][1] >= 0.6], 0, 1))
    tell("  the others, fast less exhaustive", f"{sorted(gaps)}, and {different - len(gaps)} with only one grade")
    tell("The exhaustive mode against itself", share([row for row in rows if len(row) > 2], 1, 2))
    tell("Real clips with the same grade", share(clips, 0, 1))
