"""The bowel preparation analyzer's findings, and what they mean for a low Mayo grade."""

from collections.abc import Sequence

from analyzers.declarations import PERCENT, Chart, Code, Declaration, FindingKind, private_code, same_value
from analyzers.derivation import Draft
from analyzers.findings import Finding, Note, NoteKind, Site, Value
from analyzers.utilities.words import listed

POOR, ADEQUATE = "0-1", "2-3"
_BOSTON: dict[Value, Code] = {
    POOR: private_code("BOSTON01", "Boston 0 or 1, inadequate"),
    ADEQUATE: private_code("BOSTON23", "Boston 2 or 3, adequate"),
}
_MUCH_HIDDEN = 15
"""The percentage from which a segment without a Boston estimate counts as poorly prepared."""
_MAY_HIDE_WORSE = Note(NoteKind.CAVEAT, "The bowel is poorly prepared here, so stool may hide a worse area.")

HIDDEN_SHARE = FindingKind(
    "bowel_prep",
    "hidden_share",
    private_code("HIDDEN", "Share of the view hidden by stool or fluid"),
    unit=PERCENT,
    suffix="%",
    chart=Chart("Percentage of each picture that stool or fluid hides", 0, 100, is_high_worse=True),
    caption="Hidden on average",
    rejection="Leave out",
)
BOSTON = FindingKind(
    "bowel_prep",
    "boston_estimate",
    private_code("BOSTONEST", "Estimated Boston score"),
    names=_BOSTON,
    is_abnormal=lambda value: value == POOR,
    caveat="The Boston score is estimated from the cleaner views, and does not replace the endoscopist's score.",
    caption="Preparation",
    prominence=lambda finding: 1.5 if finding.value == POOR else -1,
    choices=tuple(_BOSTON),
    agreement=same_value,
)


def _derive(draft: Draft) -> None:
    estimates = BOSTON.among(draft.findings)
    segments = [estimate for estimate in estimates if estimate.site != Site.OVERALL]
    overall = next((estimate for estimate in estimates if estimate.site == Site.OVERALL), None)
    if segments and overall and overall.is_corrected:
        _leave_out_contradicting(draft, overall, segments)
    elif segments:
        draft.put_derived(_worst_of(segments), before=segments[0])
    for grade in (finding for finding in draft.findings if (finding.analyzer, finding.name) == ("mayo", "subscore")):
        notes = [note for note in grade.notes if note != _MAY_HIDE_WORSE]
        if grade.value in (0, 1) and _is_poorly_prepared(grade.site, draft.findings):
            notes.append(_MAY_HIDE_WORSE)
        draft.replace(grade.model_copy(update={"notes": notes}))


def _worst_of(segments: Sequence[Finding]) -> Finding:
    """Preparation is adequate only if every segment's is."""
    worst = max(segments, key=lambda one: (one.value == POOR, one.value is None, one.probabilities.get(POOR, 0)))
    why = "not every segment has an estimate" if worst.value is None else None
    return BOSTON.finding(
        worst.value,
        Site.OVERALL,
        reason=why,
        probabilities=worst.probabilities,
        evidence=worst.evidence,
        model=worst.model,
    )


def _leave_out_contradicting(draft: Draft, overall: Finding, segments: Sequence[Finding]) -> None:
    if overall.value == POOR:
        draft.leave_out(segments if _worst_of(segments).value == ADEQUATE else [], contradicted_by=overall)
    else:
        draft.leave_out([segment for segment in segments if segment.value == POOR], contradicted_by=overall)


def _is_poorly_prepared(site: Site | None, findings: Sequence[Finding]) -> bool:
    estimate = next((one.value for one in BOSTON.among(findings) if one.site == site), None)
    share = next((one.value for one in HIDDEN_SHARE.among(findings) if one.site == site), None)
    return estimate == POOR or (estimate is None and float(share or 0) >= _MUCH_HIDDEN)


def _headline(findings: Sequence[Finding]) -> list[str]:
    poor = [estimate.site for estimate in BOSTON.among(findings) if estimate.value == POOR]
    named = [str(site) for site in poor if site not in (Site.OVERALL, Site.UNKNOWN)]
    return ["Bowel preparation estimated as inadequate" + (f" in the {listed(named)}" if named else "")] if poor else []


_TASKS = {"boston": "Boston estimate"}
ANALYZER = Declaration("bowel_prep", __package__, 85, (HIDDEN_SHARE, BOSTON), _TASKS, _derive, _headline)
