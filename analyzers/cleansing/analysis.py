"""The observed cleansing of a capsule recording: its mean score, and the grade of each third."""

from collections.abc import Sequence
from itertools import groupby
from statistics import fmean

from analyzers.cleansing.declaration import ADEQUATE, BY_MEAN, BY_OWN_CUT_OFF, FRAME_SCORE, MEAN_SCORE, THIRD_GRADE
from analyzers.cleansing.models import FrameScorer, lens_view, through_lens
from analyzers.cleansing.rules import CUT_OFF, hidden_shares, third_grade
from analyzers.cleansing.scan import CleansingScan
from analyzers.findings import Finding, Note, NoteKind, Site, TimelinePoint
from analyzers.frames.analyzer import Analyzer
from analyzers.frames.candidates import CandidateFrame
from analyzers.frames.evidence import Capture, as_jpeg
from analyzers.frames.samples import Sample, Study
from analyzers.models.folder import Model
from analyzers.utilities.ordinal import grade_probabilities
from analyzers.utilities.words import counted

_USUAL_FRAMES = 1000
_TIMELINE_POINTS = 200
_THIRDS = (Site.FIRST_THIRD, Site.MIDDLE_THIRD, Site.LAST_THIRD)
_MODEL = "cleansing"


class Cleansing(Analyzer[None]):
    def __init__(self, models: dict[str, Model]) -> None:
        super().__init__(models)
        self._scorer, self._card = FrameScorer(models[_MODEL]), models[_MODEL].card

    def warm_up(self, candidate: CandidateFrame) -> None:
        self._scorer.at_least(lens_view(candidate.picture, (0, 0, 1, 1), self._scorer.side))

    def whole_recording(self, study: Study) -> CleansingScan | None:
        capsule = [part for part in study.recordings if any(sample.examination == "capsule" for sample in part.samples)]
        return CleansingScan(capsule, study, self._scorer, self.models) if capsule else None

    def conclude(self, measured: Sequence[tuple[Sample, None]], study: Study) -> list[Finding]:
        scan: CleansingScan | None = study.scans.get(MEAN_SCORE.analyzer)
        if scan is None:
            return []
        if absent := self._card.absent:
            study.notes.append(
                f"This cleansing model was trained without score {' and '.join(absent)}, and never gives it."
            )
        site = Site.SMALL_INTESTINE if scan.bounds else Site.WHOLE_RECORDING
        if not scan.has_too_few_frames:
            return self._of_recording(scan, site, study)
        if not scan.cited:
            reason = "no frame within the small-bowel bounds" if scan.bounds else "no frame shows anything"
            return [kind.finding(None, site, reason=reason, model=_MODEL) for kind in (MEAN_SCORE, ADEQUATE)]
        reason = f"it needs the recording, and the study has {counted(len(scan.cited), 'frame')}"
        return [ADEQUATE.finding(None, reason=reason, model=_MODEL), *_frame_scores(scan)]

    def _of_recording(self, scan: CleansingScan, site: Site, study: Study) -> list[Finding]:
        evidence, timeline, score = (
            [seen for _, seen in scan.cited],
            _timeline(scan, study),
            round(fmean(scan.scores), 2),
        )
        mean = MEAN_SCORE.finding(score, site, notes=_notes(scan), evidence=evidence, timeline=timeline, model=_MODEL)
        if study.problems:
            return [mean, ADEQUATE.finding(None, site, reason="part of the study could not be read", model=_MODEL)]
        cut_off, kind, notes = CUT_OFF, BY_MEAN, []
        if "cut_off" in self._card.settings:
            cut_off, kind = self._card.settings["cut_off"], BY_OWN_CUT_OFF
            notes = [Note(NoteKind.CAVEAT, f"The cut-off is {cut_off}.")]
        thirds = [
            THIRD_GRADE.finding(
                third_grade(share),
                third,
                notes=[Note(NoteKind.DETAIL, f"More than half of the mucosa is hidden in {share:.0%} of its frames.")],
                timeline=timeline[len(timeline) * index // 3 : len(timeline) * (index + 1) // 3],
                model=_MODEL,
            )
            for index, (third, share) in enumerate(zip(_THIRDS, hidden_shares(scan.scores), strict=True))
        ]
        return [mean, kind.finding(score >= cut_off, site, evidence=evidence, notes=notes, model=_MODEL), *thirds]


def _frame_scores(scan: CleansingScan) -> list[Finding]:
    return [
        FRAME_SCORE.finding(
            scored.score,
            number=number,
            probabilities={str(n): round(p, 4) for n, p in enumerate(grade_probabilities(scored.at_least), start=1)},
            evidence=[evidence],
            model=_MODEL,
        )
        for number, (scored, evidence) in enumerate(scan.cited, start=1)
    ]


def _notes(scan: CleansingScan) -> list[Note]:
    blank = f", leaving out {scan.blank_frames} blank ones" if scan.blank_frames else ""
    notes = [Note(NoteKind.DETAIL, f"Over {len(scan.scores)} frames{blank}.")]
    if scan.stride > 1:
        notes.append(Note(NoteKind.DETAIL, f"One frame in {scan.stride} was scored."))
    if len(scan.scores) < _USUAL_FRAMES:
        notes.append(Note(NoteKind.CAVEAT, "The recording has far fewer frames than a whole examination."))
    if not scan.bounds:
        notes.append(Note(NoteKind.CAVEAT, "No small-bowel bounds were given, so stomach and colon count too."))
    return notes


def _timeline(scan: CleansingScan, study: Study) -> list[TimelinePoint]:
    """The mean score of each stretch. Only a sample can be shown, so each stretch is long enough to hold one."""
    count = len(scan.scores)
    widest = max(len(list(run)) for _, run in groupby(scan.moments, lambda moment: id(moment[1])))
    stretch = max(-(-count // _TIMELINE_POINTS), min(widest + (scan.stride > 1), count // len(_THIRDS)))
    points = []
    for start in range(0, count, stretch):
        point = scan.moments[start][0]
        if capture := _capture_among(scan.moments[start : start + stretch]):
            point = capture.on_timeline(None)
            jpeg = as_jpeg(through_lens(capture.picture(), (0, 0, 1, 1)))
            study.gallery.keep_for_timeline(capture.sop_instance_uid, capture.frame, jpeg)
        points.append(point.model_copy(update={"value": round(fmean(scan.scores[start : start + stretch]), 2)}))
    return points


def _capture_among(moments: Sequence[tuple[TimelinePoint, Sample | None]]) -> Capture | None:
    first, earliest = moments[0]
    for sample in (sample for _, sample in moments if sample and sample.examination == "capsule"):
        capture = sample.capture
        if sample is not earliest or (capture.sop_instance_uid, capture.frame) == (first.sop_instance_uid, first.frame):
            return capture
    return None


ANALYZER = Cleansing
