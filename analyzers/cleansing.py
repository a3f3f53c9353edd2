"""How clean the bowel is in a capsule recording. Every frame is scored."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import Any

import numpy as np

from analyzers.annotations import Bounds
from analyzers.cleansing_model import LENS, FrameScorer, lens_view, score_of
from analyzers.cleansing_rules import CUT_OFF, Verdicts
from analyzers.errors import MediaError
from analyzers.evidence import Shot
from analyzers.findings import Evidence, Examination, Finding, Site, TimelinePoint, Value
from analyzers.looks import Look
from analyzers.mayo_rules import Severity
from analyzers.media.frames import Frame, Picture
from analyzers.media.header import frame_count
from analyzers.media.mucosa import extract_mucosa
from analyzers.models.folder import Model
from analyzers.samples import Recording, Sample, Study

_LEAST_VIDEO_FRAMES, _LEAST_STILLS = 30, 50
_USUAL_FRAMES = 1000
_TIMELINE_POINTS = 200
_CITED = 3
_THIRDS = (Site.FIRST_THIRD, Site.MIDDLE_THIRD, Site.LAST_THIRD)


@dataclass(frozen=True)
class _Kept:
    uid: str
    frame: Frame
    view: Picture
    at_least: tuple[float, ...]


@dataclass
class _Scan:
    scores: list[int] = field(default_factory=list)
    places: list[tuple[str, int, float | None]] = field(default_factory=list)
    dirtiest: list[tuple[float, int, _Kept]] = field(default_factory=list)
    """A heap. It holds every frame of a few stills."""
    blank: int = 0


class Cleansing:
    name = "cleansing"
    examinations: Sequence[Examination] = ("capsule",)

    def __init__(self, models: dict[str, Model]) -> None:
        model = models["cleansing"]
        self._scorer = FrameScorer(model.weights, model.card.recipe, model.identity.sha256)

    def measure(self, best: Look, candidates: Sequence[Look]) -> None:
        return None

    def conclude(self, measured: Sequence[tuple[Sample, None]], study: Study) -> list[Finding]:
        capsule = [part for part in study.recordings if any(sample.examination == "capsule" for sample in part.samples)]
        if not capsule:
            return []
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
        scan = _Scan()
        in_all = sum(frame_count(source.header) for part in recordings for source in part.sources)
        for position, (uid, frame, box) in enumerate(_frames(recordings, study), start=1):
            if position % 100 == 0:
                study.progress("Scoring cleansing", min(1, position / in_all))
            place = frame.seconds if bounds and bounds.unit == "seconds" else position
            if box is None or (bounds and (place is None or not bounds.start <= place <= bounds.end)):
                continue
            try:
                view = lens_view(frame.pixels(), box)
            except MediaError as error:
                study.report_problem(uid, error)
                continue
            if _shows_nothing(view):
                scan.blank += 1
                continue
            at_least = self._scorer.at_least(view)
            scan.scores.append(score_of(at_least))
            scan.places.append((uid, frame.number, frame.seconds))
            heapq.heappush(
                scan.dirtiest, (-float(at_least.sum()), -position, _Kept(uid, frame, view, tuple(at_least.tolist())))
            )
            if len(scan.dirtiest) > _LEAST_STILLS:
                heapq.heappop(scan.dirtiest)
        return scan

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
        verdicts, count = Verdicts.of(scan.scores), len(scan.scores)
        evidence = [self._cite(kept, study) for _, _, kept in heapq.nlargest(_CITED, scan.dirtiest)]
        notes = [f"Over {count} frames" + (f", leaving out {scan.blank} blank ones." if scan.blank else ".")]
        if count < _USUAL_FRAMES:
            notes.append("That is far fewer than a whole examination has.")
        if site == Site.WHOLE_RECORDING:
            notes.append("No small-bowel bounds were given, so stomach and colon count too.")
        timeline = _timeline(scan)
        mean = _finding("mean_score", site, round(verdicts.mean, 2), notes=notes, evidence=evidence, timeline=timeline)
        if study.problems:
            return [mean, _finding("adequate", site, None, reason="part of the study could not be read")]
        reason = (
            f"borderline: the {CUT_OFF} cut-off and the A to C grade disagree" if verdicts.adequate is None else None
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
            _finding("adequate_by_mean", site, verdicts.passes_cut_off, evidence=evidence),
            _finding("overall_grade", site, verdicts.overall_grade, evidence=evidence),
            *thirds,
        ]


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
    pixels = view[::4, ::4][LENS[::4, ::4]]
    return bool(pixels.std(axis=0).max() < 3 or np.median(np.ptp(pixels, axis=1)) < 3)


def _timeline(scan: _Scan) -> list[TimelinePoint]:
    edges = np.linspace(0, len(scan.scores), min(_TIMELINE_POINTS, len(scan.scores)) + 1).astype(int)
    return [
        TimelinePoint(sop_instance_uid=uid, frame=frame, seconds=seconds, value=round(fmean(scan.scores[start:end]), 2))
        for start, end in pairwise(edges)
        for uid, frame, seconds in [scan.places[start]]
    ]


def _finding(name: str, site: Site | None, value: Value | None, **more: Any) -> Finding:
    return Finding(analyzer="cleansing", name=name, site=site, value=value, model="cleansing", **more)
