"""The fast path beside the exhaustive mode, with models that never saw the spliced pictures."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import cache

from analyzers.media.sources import sources_at
from analyzers.models.folder import ModelChoice
from analyzers.pipeline import Pipeline
from analyzers.request import Request
from analyzers.utilities.parallel import CORES
from benchmarks.footage import Footage
from benchmarks.held_out import held_out_model
from benchmarks.measure import tell
from tests.support.requirements import data

# The rules for sampling were chosen on seeds from 1000. At 10 frames a second, as every frame is scored.
VIDEOS = [
    Footage(f"agreement {seed}", 8 * 27, seed, height=540, rate=10, bits_per_second=2_000_000) for seed in range(31, 55)
]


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


def share(pairs):
    return f"{sum(fast[0] == every[0] for fast, every in pairs)} of {len(pairs)}"


def both_ways(path):
    """Each site's grades, fast and exhaustive."""
    runs = grades(path, False), grades(path, True)
    return {site: [run.get(site, (None, 0)) for run in runs] for site in set().union(*runs)}


def segments_of(footage):
    return [pair for site, pair in both_ways(footage.path).items() if site != "overall"]


def run():
    pairs, _ = [], pipeline()  # Trains what is missing, once.
    with ProcessPoolExecutor(max(1, CORES // 2), multiprocessing.get_context("spawn")) as pool:
        for footage, found in zip(VIDEOS, pool.map(segments_of, VIDEOS), strict=True):
            others = [pair for pair in found if pair[0][0] != pair[1][0]]
            tell(footage.name, f"{share(found)}; the others, fast and exhaustive: {others}")
            pairs += found
        clips = [sites["overall"] for sites in pool.map(both_ways, sorted(data().glob("videos/*.mp4")))]
    different = sum(fast[0] != every[0] for fast, every in pairs)
    tell("Segments with the same grade", share(pairs), different <= 0.05 * len(pairs))
    tell("  of those that are not marked borderline", share([pair for pair in pairs if pair[0][1] >= 0.6]))
    tell("Real clips with the same grade", share(clips))
