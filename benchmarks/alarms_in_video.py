"""Clips with a box around each polyp, and clips of plain colon, through the whole pipeline."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import av
import numpy as np

from analyzers.media.sources import sources_at
from analyzers.request import Request
from benchmarks.alarms_in_stills import rows_of
from benchmarks.footage import WORK
from benchmarks.held_out import SOURCES, held_out_pipeline
from benchmarks.measure import tell
from tests.support.requirements import data

RATE = 5
CUTS = (0, 6, 12, 19)
"""The frames dropped from a clip's start. Each cut puts other frames in front of the models."""
_LEAST_FRAMES_IN_VIEW, _LEAST_OVERLAP = 10, 0.1


@dataclass
class Outcome:
    clip: dict
    seconds: float
    polyps: int
    """The polyps that are in view together for two seconds, or 1 if any is in view that long."""
    true: list
    false: list
    is_inflamed: bool


@cache
def boxes():
    found = defaultdict(lambda: defaultdict(list))
    with (data() / "sequences/boxes.csv").open() as file:
        for row in csv.DictReader(file):
            found[row["file"]][int(row["frame"])].append([int(row[key]) for key in ("left", "top", "width", "height")])
    return found


def cut_at(path, cut):
    if not (shorter := WORK / f"{path.stem}-from-{cut}.mp4").exists():
        WORK.mkdir(parents=True, exist_ok=True)
        with av.open(path) as source, av.open(shorter, "w") as target:
            stream = target.add_stream("libx264", RATE, {"crf": "16", "g": str(RATE), "preset": "veryfast"})
            stream.width, stream.height = source.streams.video[0].width, source.streams.video[0].height
            for frame in list(source.decode(video=0))[cut:]:
                target.mux(stream.encode(av.VideoFrame.from_ndarray(frame.to_ndarray(format="rgb24"))))
            target.mux(stream.encode())
    return shorter


def overlaps(outline, size, box):
    points = np.array(outline) * size
    low, high, box_low, box_high = points.min(axis=0), points.max(axis=0), np.array(box[:2]), np.add(box[:2], box[2:])
    shared = np.prod(np.maximum(0, np.minimum(high, box_high) - np.maximum(low, box_low)))
    return shared / (np.prod(high - low) + np.prod(box[2:]) - shared) >= _LEAST_OVERLAP


def outcome_of(clip, cut, split):
    sources = sources_at(cut_at(clip["file"], cut) if cut else clip["file"])
    findings = held_out_pipeline(split).analyze(Request("1", sources, "colonoscopy")).findings.findings
    with av.open(clip["file"]) as video:
        size = video.streams.video[0].width, video.streams.video[0].height
    truth = {frame - cut: found for frame, found in boxes()[clip["file"].name].items() if frame > cut}
    counts = sorted(map(len, truth.values()), reverse=True)
    true, false = [], []
    for lesion in (finding for finding in findings if finding.name == "lesion"):
        hits = (overlaps(seen.outline, size, box) for seen in lesion.evidence for box in truth.get(seen.frame, ()))
        (true if any(hits) else false).append(lesion)
    polyps = counts[_LEAST_FRAMES_IN_VIEW - 1] if len(counts) >= _LEAST_FRAMES_IN_VIEW else min(1, len(counts))
    is_inflamed = any(finding.name == "subscore" and finding.value for finding in findings)
    return Outcome(clip, (int(clip["frames"]) - cut) / RATE, polyps, true, false, is_inflamed)


def tell_outcomes(what, outcomes):
    minutes, false = sum(one.seconds for one in outcomes) / 60, sum(len(one.false) for one in outcomes)
    inflamed = f"Mayo 1 or more in {sum(one.is_inflamed for one in outcomes)} of {len(outcomes)}"
    tell(what, f"{false} false polyps in {minutes:.1f} minutes; {inflamed}", false < minutes / 10)
    if polyps := sum(one.polyps for one in outcomes):
        found, seen = sum(min(one.polyps, len(one.true)) for one in outcomes), [one for one in outcomes if one.true]
        once = sum(len(one.true) <= one.polyps for one in seen)
        tell("  polyps found", f"{found} of {polyps}", found == polyps)
        tell("  clips in which none is counted twice", f"{once} of {len(seen)}", once >= 0.9 * len(seen))


def run():
    clips = rows_of("sequences")
    outcomes = [outcome_of(clip, 0, clip["fold"]) for clip in clips if clip["frames_with_polyp"] != "0"]
    tell_outcomes("Clips with polyps, out of fold", outcomes)
    tell_outcomes("  without the first two folds", [one for one in outcomes if one.clip["fold"] > "1"])
    plain = [(clip, cut) for clip in clips if clip["frames_with_polyp"] == "0" for cut in CUTS]
    tell_outcomes("Plain clips at four cuts, out of fold", [outcome_of(clip, cut, clip["fold"]) for clip, cut in plain])
    unseen = [outcome_of(clip, cut, SOURCES) for clip, cut in plain if clip["source"] == "Colon10K"]
    tell_outcomes("  Colon10K, source left out", unseen)
