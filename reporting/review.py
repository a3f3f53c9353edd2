"""What a signer's decisions make of the models' findings."""

from collections.abc import Sequence

from analyzers.errors import EndonodeError
from analyzers.findings import Finding, Site, Value
from reporting.codes import concept_of
from reporting.context import Decision
from reporting.wording import answer_of, title_of

_BY_SIGNER = "in the signer's judgement"


class ReviewError(EndonodeError):
    """The decisions cannot be signed as they stand."""


def choices_for(finding: Finding) -> list[Value]:
    """A site's histology model may have classes of its own."""
    listed = concept_of(finding).choices
    return list(dict.fromkeys([*listed, *(finding.probabilities if finding.name == "lesion" else ())]))


def reviewed(findings: Sequence[Finding], decisions: Sequence[Decision]) -> list[Finding]:
    kept = [
        finding if decision.outcome == "accepted" else _corrected(finding, decision.value)
        for finding, decision in zip(findings, decisions, strict=True)
        if decision.outcome != "rejected"
    ]
    grades = [finding for finding in kept if finding.name == "subscore"]
    if grades == [finding for finding in findings if finding.name == "subscore"]:
        return kept
    _check_overall(grades)
    # These describe the models' grades, and would contradict the signer's.
    return [
        finding.model_copy(update={"notes": [note for note in finding.notes if not note.startswith("Worst in")]})
        for finding in kept
        if finding.name != "mean_subscore"
    ]


def _corrected(finding: Finding, value: Value | None) -> Finding:
    changes = {
        "value": value,
        "reason": _BY_SIGNER if value is None else None,
        "notes": [f"Corrected by the signer. The model's answer was: {answer_of(finding)}."],
    }
    # The heatmaps argue for the model's answer. An outline stays true.
    evidence = [seen if seen.outline else seen.model_copy(update={"overlay": None}) for seen in finding.evidence]
    return finding.model_copy(
        update=changes | {"evidence": evidence, "probabilities": {}, "at_least": {}, "model": None}
    )


def _check_overall(grades: Sequence[Finding]) -> None:
    overall = next((finding.value for finding in grades if finding.site == Site.OVERALL), None)
    for finding in grades:
        if overall is not None and finding.value is not None and int(finding.value) > int(overall):
            raise ReviewError(
                f"{title_of(finding)} is {finding.value}, and the overall subscore only {overall}. "
                "The overall subscore is that of the worst area: correct one of the two."
            )
