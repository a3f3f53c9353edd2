"""The choices that a signer has for a finding, as a form offers them and sends them back."""

from collections.abc import Mapping
from typing import Any

from fastapi import HTTPException

from analyzers.catalogue import kind_of
from analyzers.derivation import ACCEPTED, Decision, decisions_for
from analyzers.findings import Finding
from dicom_node.console.visit import text_of
from dicom_node.store.folder import DataFolder
from dicom_node.store.tables import ResultState, Study
from dicom_node.store.versions import load_report
from dicom_node.studies.choices import Choices

_LONGEST_KEPT_COMMENT = 5000


def options_for(finding: Finding) -> dict[str, Decision]:
    """Each decision, by the value that the form sends for it."""
    return {_form_value(decision): decision for decision in decisions_for(finding)}


def _form_value(decision: Decision) -> str:
    if decision.outcome == "corrected":
        return "unassessable" if decision.value is None else f"to-{decision.value}"
    return "accept" if decision == ACCEPTED else "reject"


def decision_words(finding: Finding, decision: Decision) -> str:
    kind = kind_of(finding)
    if decision.outcome == "corrected":
        return f"Correct to: {kind.words(decision.value)}"
    if decision.outcome == "rejected":
        return kind.rejection or "Leave out"
    return "Accept as derived" if finding.is_derived else "Accept"


def version_in(form: Mapping[str, Any]) -> int:
    text = text_of(form, "version")
    return int(text) if text.isdecimal() and len(text) < 10 else 0


def choices_in(form: Mapping[str, Any], folder: DataFolder, study: Study) -> Choices:
    """The form's decisions, on the findings of the version that it showed."""
    version = version_in(form)
    if not 0 < version <= len(study.results) or study.results[version - 1].state != ResultState.RELEASED:
        raise HTTPException(400, "This study has no result to sign.")
    decisions = {}
    for answer in load_report(folder, study.results[version - 1]).answers:
        chosen = "accept" if kind_of(answer).is_supplement else text_of(form, f"finding-{answer.id}")
        if decision := options_for(answer).get(chosen):
            decisions[answer.id] = decision
    return Choices(version, decisions, " ".join(text_of(form, "comment").split())[:_LONGEST_KEPT_COMMENT])
