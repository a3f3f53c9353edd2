"""How clean the bowel is in a capsule recording."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise
from statistics import fmean
from typing import Any

import numpy as np

from analyzers.annotations import Bounds
from analyzers.cleansing_model import LENS, SIDE, FrameScorer, lens_view, score_of, through_lens
from analyzers.cleansing_rules import CUT_OFF, Verdicts
from analyzers.errors import MediaError
from analyzers.evidence import Shot, as_jpeg
from analyzers.findings import Evidence, Examination, Finding, Site, TimelinePoint, Value
from analyzers.looks import Look
from analyzers.mayo_rules import Severity
from analyzers.media.frames import Frame, Picture, resize
from analyzers.media.header import frame_count
from analyzers.media.mucosa import extract_mucosa
from analyzers.models.folder import Model
from analyzers.parallel import in_parallel
from analyzers.samples import Recording, Sample, Study

_LEAST_VIDEO_FRAMES, _LEAST_STILLS = 30, 50
_USUAL_FRAMES = 1000
_MOST_SCORED = 12_000
"""Evenly spaced frames. Their mean has a standard error of about 0.01."""
_TIMELINE_POINTS = 200
_CITED = 3
_THIRDS = (Site.FIRST_THIRD, Site.MIDDLE_THIRD, Site.LAST_THIRD)

_Located = tuple[str, Frame, Sequence[float]]
"""An object's UID, a frame of it, and the field of view."""


@dataclass(frozen=True)
class _Kept:
    uid: str
    frame: Frame
    box: Sequence[float]
    view: Picture
    at_least: tuple[float, ...]


@dataclass
class _Scan:
    scores: list[int] = field(default_factory=list)
    marks: dict[int, tuple[str, int, float | None]] = field(default_factory=dict)
    """The frames at which the timeline's stretches begin, by their place among the scores."""
    dirtiest: list[tuple[float, int, _Kept]] = field(default_factory=list)
    """A heap. It holds every frame of a few stills."""
    blank: int = 0
    stride: int = 1


class Cleansing:
    name = "cleansing"
    examinations: Sequence[Examination] = ("capsule",)

    def __init__(self, models: dict[str, Model]) -> None:
        self._scorer, self._card = FrameScorer(models["cleansing"]), models["cleansing"].card

    def warm_up(self, look: Look) -> None:
        self._scorer.at_least(lens_view(look.picture, (0, 0, 1, 1), self._scorer.side))

    def measure(self, best: Look, candidates: Sequence[Look]) -> None:
        return None

    def conclude(self, measured: Sequence[tuple[Sample, None]], study: Study) -> list[Finding]:
        capsule = [part for part in study.recordings if any(sample.examination == "capsule" for sample in part.samples)]
        if not capsule:
            return []
        if absent := self._card.absent:
            study.notes.append(
                f"This cleansing model was trained without score {' and '.join(absent)}, and never gives it."
            )
        # Stills beside a video are frames that someone picked from it.
        videos = [part for part in capsule if part.samples[0].shot.seconds is not None]
        bounds = study.annotations.small_bowel
        scan = self._scan(videos or capsule, bounds, study)
        site = Site.SMALL_INTESTINE if bounds else Site.WHOLE_RECORDING
        if not scan.scores:
            reason = "no frame within the small-bowel bounds" if bounds else "no frame shows anything"
            return [_finding(name, site, None, reason=reason) for name in ("mean_score", "adequate")]
        if len(scan.scores) < (_LEAST_VIDEO_FRAMES if videos else _LEAST_STILLS):
            return self._few_frames(scan, study)
        return self._verdicts(scan, site, study)

    def _scan(self, recordings: Sequence[Recording], bounds: Bounds | None, study: Study) -> _Scan:
        count = sum(frame_count(source.header) for part in recordings for source in part.sources)
        if bounds:
            count = sum(1 for _ in _within(bounds, _frames(recordings, study)))
        # An odd stride takes turns between the cameras of a capsule that has two.
        scan = _Scan(stride=1 if study.exhaustive else -(-count // _MOST_SCORED) | 1)
        stretch = max(1, -(-count // (scan.stride * _TIMELINE_POINTS)))
        chosen = islice(_within(bounds, _frames(recordings, study)), 0, None, scan.stride)
        for position, (uid, kept) in enumerate(in_parallel(self._score, chosen), start=1):
            if position % 100 == 0:
                study.progress("Scoring cleansing", min(1, position * scan.stride / count))
            if isinstance(kept, MediaError):
                study.report_problem(uid, kept)
            elif kept is None:
                scan.blank += 1
            else:
                if len(scan.scores) % stretch == 0:
                    scan.marks[len(scan.scores)] = uid, kept.frame.number, kept.frame.seconds
                    jpeg = as_jpeg(through_lens(kept.frame.pixels(), kept.box))
                    study.gallery.keep_for_timeline(uid, kept.frame.number, jpeg)
                scan.scores.append(score_of(np.array(kept.at_least)))
                heapq.heappush(scan.dirtiest, (-sum(kept.at_least), -position, kept))
                if len(scan.dirtiest) > _LEAST_STILLS:
                    heapq.heappop(scan.dirtiest)
        return scan

    def _score(self, located: _Located) -> tuple[str, _Kept | MediaError | None]:
        uid, frame, box = located
        try:
            view = lens_view(frame.pixels(), box, self._scorer.side)
        except MediaError as error:
            return uid, error
        if _shows_nothing(view):
            return uid, None
        return uid, _Kept(uid, frame, box, view, tuple(self._scorer.at_least(view).tolist()))

    def _cite(self, kept: _Kept, study: Study) -> Evidence:
        picture = kept.frame.pixels()
        shot = Shot.of(kept.uid, kept.frame, picture, extract_mucosa(picture))
        return study.gallery.cite(shot, heatmap=self._scorer.dirt_map(kept.view))

    def _few_frames(self, scan: _Scan, study: Study) -> list[Finding]:
        in_order = [kept for _, _, kept in sorted(scan.dirtiest, key=lambda entry: -entry[1])]
        frames = [
            _finding(
                "frame_score",
                None,
                score,
                number=number,
                probabilities={
                    str(n): round(p, 4) for n, p in enumerate(Severity(kept.at_least).probabilities, start=1)
                },
                evidence=[self._cite(kept, study)],
            )
            for number, (score, kept) in enumerate(zip(scan.scores, in_order, strict=True), start=1)
        ]
        count = f"{len(frames)} frame{'s' * (len(frames) > 1)}"
        evidence = [finding.evidence[0] for finding in sorted(frames, key=lambda finding: str(finding.value))[:_CITED]]
        return [
            _finding("mean_score", None, round(fmean(scan.scores), 2), notes=[f"Of {count} only."], evidence=evidence),
            _finding("adequate", None, None, reason=f"it needs the recording, and the study has {count}"),
            *frames,
        ]

    def _verdicts(self, scan: _Scan, site: Site, study: Study) -> list[Finding]:
        cut_off = self._card.settings.get("cut_off", CUT_OFF)
        verdicts, count = Verdicts.of(scan.scores, cut_off), len(scan.scores)
        is_own = "cut_off" in self._card.settings
        evidence = [self._cite(kept, study) for _, _, kept in heapq.nlargest(_CITED, scan.dirtiest)]
        notes = [f"Over {count} frames" + (f", leaving out {scan.blank} blank ones." if scan.blank else ".")]
        if scan.stride > 1:
            notes.append(f"One frame in {scan.stride} was scored.")
        if count < _USUAL_FRAMES:
            notes.append("That is far fewer than a whole examination has.")
        if site == Site.WHOLE_RECORDING:
            notes.append("No small-bowel bounds were given, so stomach and colon count too.")
        timeline = _timeline(scan)
        mean = _finding("mean_score", site, round(verdicts.mean, 2), notes=notes, evidence=evidence, timeline=timeline)
        if study.problems:
            return [mean, _finding("adequate", site, None, reason="part of the study could not be read")]
        reason = (
            f"borderline: the {cut_off} cut-off and the A to C grade disagree" if verdicts.adequate is None else None
        )
        thirds = [
            _finding(
                "third_grade",
                third,
                grade,
                notes=[f"More than half of the mucosa is hidden in {share:.0%} of its frames."],
                timeline=timeline[len(timeline) * index // 3 : len(timeline) * (index + 1) // 3],
            )
            for index, (third, grade, share) in enumerate(
                zip(_THIRDS, verdicts.third_grades, verdicts.hidden_shares, strict=True)
            )
        ]
        return [
            mean,
            _finding("adequate", site, verdicts.adequate, reason=reason, evidence=evidence),
            _finding(
                "adequate_by_own_cut_off" if is_own else "adequate_by_mean",
                site,
                verdicts.passes_cut_off,
                evidence=evidence,
                notes=[f"The cut-off is {cut_off}."] * is_own,
            ),
            _finding("overall_grade", site, verdicts.overall_grade, evidence=evidence),
            *thirds,
        ]


def _within(bounds: Bounds | None, frames: Iterator[tuple[str, Frame, Sequence[float] | None]]) -> Iterator[_Located]:
    for position, (uid, frame, box) in enumerate(frames, start=1):
        place = frame.seconds if bounds and bounds.unit == "seconds" else position
        if box is not None and (not bounds or (place is not None and bounds.start <= place <= bounds.end)):
            yield uid, frame, box


def _frames(recordings: Sequence[Recording], study: Study) -> Iterator[tuple[str, Frame, Sequence[float] | None]]:
    """Each frame with its field of view, or with None if it is a still that was found to be something else."""
    for part in recordings:
        capsule = [sample.shot for sample in part.samples if sample.examination == "capsule"]
        usual_box = np.median([shot.box for shot in capsule], axis=0).tolist()
        stills = (sample for sample in part.samples if sample.shot.seconds is None)
        boxes = {
            (s.shot.sop_instance_uid, s.shot.frame): s.shot.box if s.examination == "capsule" else None for s in stills
        }
        for source in part.sources:
            uid = source.uid
            try:
                for frame in source.frames():
                    yield uid, frame, boxes.get((uid, frame.number), usual_box)
            except MediaError as error:
                study.report_problem(uid, error)


def _shows_nothing(view: Picture) -> bool:
    """A gap in the signal, or a page of text: flat, or without any colour."""
    pixels = resize(view, SIDE, SIDE)[::4, ::4][LENS[::4, ::4]]
    return bool(pixels.std(axis=0).max() < 3 or np.median(np.ptp(pixels, axis=1)) < 3)


def _timeline(scan: _Scan) -> list[TimelinePoint]:
    return [
        TimelinePoint(sop_instance_uid=uid, frame=frame, seconds=seconds, value=round(fmean(scan.scores[start:end]), 2))
        for start, end in pairwise([*scan.marks, len(scan.scores)])
        for uid, frame, seconds in [scan.marks[start]]
    ]


def _finding(name: str, site: Site | None, value: Value | None, **more: Any) -> Finding:
    return Finding(analyzer="cleansing", name=name, site=site, value=value, model="cleansing", **more)
