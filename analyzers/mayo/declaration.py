"""The Mayo analyzer's findings, and how the overall grade follows from the segments'."""

import math
from collections.abc import Sequence

from analyzers.declarations import Chart, ColonMap, Declaration, FindingKind, private_code, range_unit, same_value
from analyzers.derivation import Draft
from analyzers.findings import Finding, Note, NoteKind, Site
from analyzers.mayo.rules import Severity
from analyzers.utilities.words import listed


def _prominence(finding: Finding) -> float:
    """The worst segments lead, as their name says more than "overall". Mild ones follow the polyps."""
    grade = int(finding.value or 0)
    return (3 if grade > 1 else 1) + grade / 10 - (0.05 if finding.site == Site.OVERALL else 0)


SUBSCORE = FindingKind(
    "mayo",
    "subscore",
    private_code("MAYO", "Mayo endoscopic subscore"),
    unit=range_unit(0, 3),
    names={
        0: private_code("MAYO0", "Mayo 0, normal or inactive"),
        1: private_code("MAYO1", "Mayo 1, mild"),
        2: private_code("MAYO2", "Mayo 2, moderate"),
        3: private_code("MAYO3", "Mayo 3, severe"),
    },
    is_abnormal=bool,
    caveat="The Mayo subscore is that of the worst area seen. It does not diagnose, and applies only where "
    "ulcerative colitis is the diagnosis.",
    chart=Chart("Severity of each picture, as the model scored it", 0, 3, is_high_worse=True, precedence=2),
    colon_map=ColonMap("Mayo subscore of each segment", "Mayo"),
    prominence=_prominence,
    choices=(0, 1, 2, 3),
    agreement=same_value,
)
MEAN_SUBSCORE = FindingKind(
    "mayo",
    "mean_subscore",
    private_code("MAYOMEAN", "Mean Mayo score of the graded frames"),
    unit=range_unit(0, 3),
    is_supplement=True,
)
_ACROSS_SEGMENTS = Note(NoteKind.PLACE, "The worst stretch lies across the border of two segments.")


def _derive(draft: Draft) -> None:
    """The overall grade is the worst of the whole study's and of each segment's, so naming segments never lowers it."""
    grades = SUBSCORE.among(draft.findings)
    if (overall := _overall_in(grades)) is None:
        return
    segments = [grade for grade in grades if grade is not overall]
    if overall.is_corrected:
        _leave_out_contradicting(draft, overall, segments)
    elif segments:
        draft.put_derived(_worst_area(draft, overall, segments), before=overall)
    grades = SUBSCORE.among(draft.findings)
    overall = _overall_in(grades) or overall
    notes = [*_place_of(overall, grades), *(note for note in overall.notes if note.kind != NoteKind.PLACE)]
    timeline = overall.timeline
    if any(grade.is_corrected for grade in grades):  # These describe the model's grades.
        draft.leave_out(MEAN_SUBSCORE.among(draft.findings))
        timeline = []
    draft.replace(overall.model_copy(update={"notes": notes, "timeline": timeline}))


def _overall_in(grades: Sequence[Finding]) -> Finding | None:
    return next((grade for grade in grades if grade.site == Site.OVERALL), None)


def _leave_out_contradicting(draft: Draft, overall: Finding, segments: Sequence[Finding]) -> None:
    """The worse segments go. If none of the rest has the signer's grade, any of them may be wrong, and all go."""
    graded = [segment for segment in segments if segment.value is not None]
    if any(segment.value == overall.value for segment in graded):
        graded = [segment for segment in graded if int(segment.value or 0) > int(overall.value or 0)]
    draft.leave_out(graded, contradicted_by=overall)
    if graded:
        draft.replace(overall.with_notes(Note(NoteKind.REVIEW, "Segment grades that contradict it are left out.")))


def _worst_area(draft: Draft, whole: Finding, segments: Sequence[Finding]) -> Finding:
    areas = [whole] if _whole_stands(draft, whole, segments) else []
    areas += [segment for segment in segments if segment.value is not None]
    if not areas:
        reason = "no segment could be graded"
        return SUBSCORE.finding(None, Site.OVERALL, reason=reason, notes=whole.notes_of(NoteKind.GAP))
    if (worst := max(areas, key=_rank)) is whole:
        return whole
    notes = [*worst.notes_of(NoteKind.CAVEAT), *whole.notes_of(NoteKind.GAP)]
    own = {"id": whole.id, "site": Site.OVERALL, "site_origin": [], "timeline": whole.timeline, "is_corrected": False}
    return worst.model_copy(update=own | {"notes": notes})


def _whole_stands(draft: Draft, whole: Finding, segments: Sequence[Finding]) -> bool:
    """Whether the whole study's grade still counts.

    After a correction, the whole study's grade counts only for a worse stretch outside the corrected segments.
    """
    if not (corrected := {segment.site for segment in segments if segment.is_corrected}):
        return True
    answers = [grade.value for grade in SUBSCORE.among(draft.answers) if grade.site != Site.OVERALL]
    if whole.value is None or whole.value in answers:
        return False
    means = [mean for mean in MEAN_SUBSCORE.among(draft.answers) if mean.site in corrected]
    overruled = {(point.sop_instance_uid, point.frame) for mean in means for point in mean.timeline}
    return not any((seen.sop_instance_uid, seen.frame) in overruled for seen in whole.evidence)


def _rank(area: Finding) -> tuple[float, bool, float]:
    """How bad an area is. An area whose frames disagree too much for a grade still outranks a milder one."""
    if area.value is not None:
        return int(area.value), True, sum(area.at_least.values())
    return Severity(tuple(area.at_least.values())).grade if area.at_least else math.inf, False, 0


def _place_of(overall: Finding, grades: Sequence[Finding]) -> list[Note]:
    if sites := _worst_sites(overall, grades):
        return [Note(NoteKind.PLACE, f"Worst in: {', '.join(sites)}.")]
    segments = [grade.value for grade in grades if grade is not overall and grade.value is not None]
    return [_ACROSS_SEGMENTS] if overall.value and segments and overall.value not in segments else []


def _worst_sites(overall: Finding, grades: Sequence[Finding]) -> list[str]:
    named = [grade for grade in grades if grade.site not in (Site.OVERALL, Site.UNKNOWN)]
    return [str(grade.site) for grade in named if overall.value and grade.value == overall.value]


def _headline(findings: Sequence[Finding]) -> list[str]:
    if (overall := _overall_in(grades := SUBSCORE.among(findings))) is None:
        return []
    if overall.value is None:
        return [f"Mayo subscore not assessable, {overall.reason}"]
    if overall.value == 0 and overall.is_incidental:
        return []
    sites = _worst_sites(overall, grades)
    return [SUBSCORE.words(overall.value) + (f": worst in the {listed(sites)}" if sites else "")]


_TASKS = {"mayo": "Mayo subscore"}
ANALYZER = Declaration(
    "mayo", __package__, 10, (SUBSCORE, MEAN_SUBSCORE), _TASKS, _derive, _headline, borrowed_tasks=("lesions",)
)
