"""How clean the bowel is in a capsule recording."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from statistics import fmean
from typing import Any

import numpy as np

from analyzers.annotations import Bounds
from analyzers.cleansing_model import LENS, SIDE, FrameScorer, lens_view, score_of, through_lens
from analyzers.cleansing_rules import CUT_OFF, Verdicts
from analyzers.errors import MediaError
from analyzers.evidence import Shot, as_jpeg
from analyzers.findings import FLEXIBLE_ENDOSCOPIES, Evidence, Examination, Finding, Site, TimelinePoint, Value
from analyzers.looks import Look
from analyzers.mayo_rules import Severity
from analyzers.media.frames import Frame, Picture, resize
from analyzers.media.header import frame_count
from analyzers.models.folder import Model
from analyzers.parallel import in_parallel
from analyzers.samples import Recording, Sample, Study
from analyzers.spot_checks import window_number

_LEAST_VIDEO_FRAMES, _LEAST_STILLS = 30, 50
_USUAL_FRAMES = 1000
_MOST_SCORED = 12_000
"""Evenly spaced frames. Their mean has a standard error of about 0.01."""
_TIMELINE_POINTS = 200
_CITED = 3
_THIRDS = (Site.FIRST_THIRD, Site.MIDDLE_THIRD, Site.LAST_THIRD)


@dataclass(frozen=True)
class _Located:
    uid: str
    frame: Frame
    box: Sequence[float] | None
    """The field of view. None where the frame was found to be something else."""
    checked: Sample | None
    """The latest frame, up to this one, whose kind of examination is known."""


@dataclass(frozen=True)
class _Kept:
    uid: str
    frame: Frame
    view: Picture
    at_least: tuple[float, ...]


@dataclass
class _Scan:
    scores: list[int] = field(default_factory=list)
    moments: list[tuple[TimelinePoint, Sample | None]] = field(default_factory=list)
    """Of each score, with `_Located.checked`."""
    dirtiest: list[tuple[bool, float, int, _Kept]] = field(default_factory=list)
    """A heap, which frames outside the body leave first. It holds every frame of a few stills."""
    blank: int = 0
    stride: int = 1


class Cleansing:
    name = "cleansing"
    examinations: Sequence[Examination] = ("capsule",)

    def __init__(self, models: dict[str, Model]) -> None:
        self._scorer, self._card = FrameScorer(models["cleansing"]), models["cleansing"].card
        self._models = models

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
        is_few = len(scan.scores) < (_LEAST_VIDEO_FRAMES if videos else _LEAST_STILLS)
        frames = self._frame_scores(scan, study) if is_few else []
        if is_few and not frames:
            reason = "no frame within the small-bowel bounds" if bounds else "no frame shows anything"
            return [_finding(name, site, None, reason=reason) for name in ("mean_score", "adequate")]
        return _of_few_frames(frames) if is_few else self._verdicts(scan, site, study)

    def _scan(self, recordings: Sequence[Recording], bounds: Bounds | None, study: Study) -> _Scan:
        count = sum(frame_count(source.header) for part in recordings for source in part.sources)
        if bounds:
            count = sum(1 for _ in _within(bounds, _frames(recordings, study)))
        # An odd stride takes turns between the cameras of a capsule that has two.
        scan = _Scan(stride=1 if study.exhaustive else -(-count // _MOST_SCORED) | 1)
        chosen = islice(_within(bounds, _frames(recordings, study)), 0, None, scan.stride)
        for position, (located, kept) in enumerate(in_parallel(self._score, chosen), start=1):
            if position % 100 == 0:
                study.progress("Scoring cleansing", min(1, position * scan.stride / count))
            if isinstance(kept, MediaError):
                study.report_problem(located.uid, kept)
            elif kept is None:
                scan.blank += 1
            else:
                frame, checked = kept.frame, located.checked
                point = TimelinePoint(sop_instance_uid=kept.uid, frame=frame.number, seconds=frame.seconds, value=None)
                scan.moments.append((point, checked))
                scan.scores.append(score_of(np.array(kept.at_least)))
                is_inside = checked is None or checked.is_endoscopy
                heapq.heappush(scan.dirtiest, (is_inside, -sum(kept.at_least), -position, kept))
                if len(scan.dirtiest) > _LEAST_STILLS:
                    heapq.heappop(scan.dirtiest)
        return scan

    def _score(self, located: _Located) -> tuple[_Located, _Kept | MediaError | None]:
        assert located.box is not None
        try:
            view = lens_view(located.frame.pixels(), located.box, self._scorer.side)
        except MediaError as error:
            return located, error
        if _shows_nothing(view):
            return located, None
        return located, _Kept(located.uid, located.frame, view, tuple(self._scorer.at_least(view).tolist()))

    def _cite(self, kept: _Kept, study: Study) -> Evidence | None:
        """None unless it is endoscopy: a capsule films faces and rooms before it is swallowed."""
        look = Look(kept.uid, kept.frame, self._models)
        return study.gallery.cite(look.shot, heatmap=self._scorer.dirt_map(kept.view)) if look.is_endoscopy else None

    def _frame_scores(self, scan: _Scan, study: Study) -> list[Finding]:
        in_order = [kept for *_, kept in sorted(scan.dirtiest, key=lambda entry: -entry[2])]
        cited = [(kept, evidence) for kept in in_order if (evidence := self._cite(kept, study))]
        return [
            _finding(
                "frame_score",
                None,
                score_of(np.array(kept.at_least)),
                number=number,
                probabilities={
                    str(n): round(p, 4) for n, p in enumerate(Severity(kept.at_least).probabilities, start=1)
                },
                evidence=[evidence],
            )
            for number, (kept, evidence) in enumerate(cited, start=1)
        ]

    def _verdicts(self, scan: _Scan, site: Site, study: Study) -> list[Finding]:
        cut_off = self._card.settings.get("cut_off", CUT_OFF)
        verdicts, count = Verdicts.of(scan.scores, cut_off), len(scan.scores)
        is_own = "cut_off" in self._card.settings
        cited = (self._cite(kept, study) for *_, kept in sorted(scan.dirtiest, reverse=True))
        evidence = list(islice(filter(None, cited), _CITED))
        notes = [f"Over {count} frames" + (f", leaving out {scan.blank} blank ones." if scan.blank else ".")]
        if scan.stride > 1:
            notes.append(f"One frame in {scan.stride} was scored.")
        if count < _USUAL_FRAMES:
            notes.append("That is far fewer than a whole examination has.")
        if site == Site.WHOLE_RECORDING:
            notes.append("No small-bowel bounds were given, so stomach and colon count too.")
        timeline = _timeline(scan, study)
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


def _of_few_frames(frames: Sequence[Finding]) -> list[Finding]:
    count = f"{len(frames)} frame{'s' * (len(frames) > 1)}"
    mean = round(fmean(int(finding.value or 0) for finding in frames), 2)
    evidence = [finding.evidence[0] for finding in sorted(frames, key=lambda finding: str(finding.value))[:_CITED]]
    return [
        _finding("mean_score", None, mean, notes=[f"Of {count} only."], evidence=evidence),
        _finding("adequate", None, None, reason=f"it needs the recording, and the study has {count}"),
        *frames,
    ]


def _within(bounds: Bounds | None, frames: Iterator[_Located]) -> Iterator[_Located]:
    for position, located in enumerate(frames, start=1):
        place = located.frame.seconds if bounds and bounds.unit == "seconds" else position
        if located.box is not None and (not bounds or (place is not None and bounds.start <= place <= bounds.end)):
            yield located


def _frames(recordings: Sequence[Recording], study: Study) -> Iterator[_Located]:
    for part in recordings:
        capsule = [sample.shot for sample in part.samples if sample.examination == "capsule"]
        usual_box = np.median([shot.box for shot in capsule], axis=0).tolist()
        by_window = {(s.shot.sop_instance_uid, window_number(s.shot.frame, s.shot.seconds)): s for s in part.samples}
        checked = None
        for source in part.sources:
            uid = source.uid
            try:
                for frame in source.frames():
                    own = by_window.get((uid, window_number(frame.number, frame.seconds)))
                    checked = own if own and own.shot.frame <= frame.number else checked
                    if own and frame.seconds is None:
                        box = own.shot.box if own.examination == "capsule" else None
                    else:  # A window that was not recognized is scored, as the murkiest may be among them.
                        box = None if own and own.examination in FLEXIBLE_ENDOSCOPIES else usual_box
                    yield _Located(uid, frame, box, checked)
            except MediaError as error:
                study.report_problem(uid, error)


def _shows_nothing(view: Picture) -> bool:
    """A gap in the signal, or a page of text: flat, or without any colour."""
    pixels = resize(view, SIDE, SIDE)[::4, ::4][LENS[::4, ::4]]
    return bool(pixels.std(axis=0).max() < 3 or np.median(np.ptp(pixels, axis=1)) < 3)


def _timeline(scan: _Scan, study: Study) -> list[TimelinePoint]:
    """Only a checked frame can be shown, so each stretch is long enough to hold one."""
    count = len(scan.scores)
    widest = max(len(list(run)) for _, run in groupby(scan.moments, lambda moment: id(moment[1])))
    stretch = max(-(-count // _TIMELINE_POINTS), min(widest + (scan.stride > 1), count // len(_THIRDS)))
    points = []
    for start in range(0, count, stretch):
        point = scan.moments[start][0]
        if shot := _shot_among(scan.moments[start : start + stretch]):
            point = shot.on_timeline(None)
            jpeg = as_jpeg(through_lens(shot.picture(), (0, 0, 1, 1)))
            study.gallery.keep_for_timeline(shot.sop_instance_uid, shot.frame, jpeg)
        points.append(point.model_copy(update={"value": round(fmean(scan.scores[start : start + stretch]), 2)}))
    return points


def _shot_among(moments: Sequence[tuple[TimelinePoint, Sample | None]]) -> Shot | None:
    first, earliest = moments[0]
    for sample in (sample for _, sample in moments if sample and sample.examination == "capsule"):
        shot = sample.shot
        if sample is not earliest or (shot.sop_instance_uid, shot.frame) == (first.sop_instance_uid, first.frame):
            return shot
    return None


def _finding(name: str, site: Site | None, value: Value | None, **more: Any) -> Finding:
    return Finding(analyzer="cleansing", name=name, site=site, value=value, model="cleansing", **more)
