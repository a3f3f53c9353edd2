"""From observed findings, and a signer's decisions if there are any, to a report that does not contradict itself."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from analyzers.catalogue import declarations, kind_of
from analyzers.declarations import FindingKind
from analyzers.errors import EndonodeError
from analyzers.findings import Finding, Note, NoteKind, Value
from analyzers.phrases import answer_of, title_of, value_of


@dataclass(frozen=True)
class Decision:
    outcome: Literal["accepted", "corrected", "rejected"] = "accepted"
    value: Value | None = None
    """The value of a correction. None says that the finding cannot be assessed."""


_NOT_THE_MODELS: dict[str, object] = {"model": None, "probabilities": {}, "presence": None, "at_least": {}}
ACCEPTED = Decision()
Decisions = Mapping[str, Decision]
"""A signer's decisions, by the id of the finding."""


class ContradictionError(EndonodeError):
    """Two of the signer's own corrections cannot both be true."""


def derive(answers: Sequence[Finding], decisions: Decisions, analyzers: Collection[str] = ()) -> list[Finding]:
    """The findings of a report, the models' as well as a signer's. `analyzers` names any that ran and found nothing."""
    draft = Draft(answers, decisions, analyzers)
    for analyzer in declarations():
        analyzer.derive(draft)
    return draft.findings


def decisions_for(finding: Finding) -> list[Decision]:
    """All that a signer may decide about a finding, with acceptance first."""
    kind = kind_of(finding)
    if kind.is_supplement:
        return [ACCEPTED]
    values = list(kind.choices)
    if kind.other_name:  # A site's model may have classes of its own.
        values += [name for name in finding.probabilities if name not in values]
    decisions = [ACCEPTED, *(Decision("corrected", value) for value in values if value != finding.value)]
    if kind.rejection:
        decisions.append(Decision("rejected"))
    elif finding.value is not None:
        decisions.append(Decision("corrected"))
    return decisions


class Draft:
    """A report's findings while each analyzer's rule works on them."""

    def __init__(self, answers: Sequence[Finding], decisions: Decisions, analyzers: Collection[str]) -> None:
        self.answers = answers
        """The findings as they were before any decision."""
        self.analyzers = {*analyzers, *(answer.analyzer for answer in answers)}
        self.findings = [
            answer if decision == ACCEPTED else _corrected(answer, decision.value)
            for answer in answers
            if (decision := decisions.get(answer.id, ACCEPTED)).outcome != "rejected"
        ]
        self._is_reviewed = any(decision != ACCEPTED for decision in decisions.values())

    def first(self, kind: FindingKind) -> Finding | None:
        return next(iter(kind.among(self.findings)), None)

    def differs_from_answer(self, finding: Finding) -> bool:
        return any(answer.id == finding.id and answer.value != finding.value for answer in self.answers)

    def replace(self, finding: Finding) -> None:
        self.findings = [finding if other.id == finding.id else other for other in self.findings]

    def put_derived(self, finding: Finding, before: Finding) -> None:
        """Add a derived finding, or bring it up to date. One that the signer overruled stays as it is."""
        finding = finding.model_copy(update={"is_derived": True})
        present = next((other for other in self.findings if other.id == finding.id), None)
        if present is None:
            self.findings.insert([other.id for other in self.findings].index(before.id), finding)
        elif not present.is_corrected:
            if self._is_reviewed and self.differs_from_answer(finding):
                finding = finding.with_notes(Note(NoteKind.REVIEW, "It follows from the signer's corrections."))
                finding = finding.model_copy(update=_NOT_THE_MODELS)
            self.replace(finding)

    def leave_out(self, findings: Iterable[Finding], contradicted_by: Finding | None = None) -> None:
        """Drop findings. What the signer entered is never dropped in silence, so it refuses the signature."""
        for finding in list(findings):
            if finding.is_corrected and contradicted_by:
                raise ContradictionError(
                    f"{title_of(finding)} is {value_of(finding)}, which contradicts {title_of(contradicted_by)}, "
                    f"{value_of(contradicted_by)}: correct one of the two."
                )
            self.findings = [other for other in self.findings if other.id != finding.id]


def _corrected(answer: Finding, value: Value | None) -> Finding:
    record = Note(NoteKind.REVIEW, f"Corrected by the signer. The model's answer was: {answer_of(answer)}.")
    # The heatmaps argue for the model's answer. An outline stays true.
    evidence = [seen if seen.outline else seen.model_copy(update={"overlay": None}) for seen in answer.evidence]
    return answer.model_copy(
        update=_NOT_THE_MODELS
        | {
            "value": value,
            "reason": "in the signer's judgement" if value is None else None,
            "notes": [record, *answer.notes_of(NoteKind.GAP)],
            "evidence": evidence,
            "is_corrected": True,
            "is_derived": False,
            "is_incidental": False,
        }
    )
