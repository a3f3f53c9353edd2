"""A clinician's signature makes a new version of a result."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from analyzers.findings import INDETERMINATE, Finding
from dicom_node.config import Config
from dicom_node.errors import OperationError
from dicom_node.results import first_deliveries, publish
from dicom_node.status import last_signed
from dicom_node.store.folder import DataFolder
from dicom_node.store.tables import ResultState, Review, Study, User
from dicom_node.store.versions import note_identity, released_version, standing_results
from reporting.codes import concept_of
from reporting.context import Decision, Report, Signature
from reporting.review import reviewed


class StaleError(OperationError):
    """What the person saw is no longer the study's newest version."""


@dataclass(frozen=True)
class Signer:
    user: User
    organization: str


def model_findings(report: Report) -> list[Finding]:
    return report.signature.model_findings if report.signature else report.findings.findings


def can_be_signed(study: Study) -> bool:
    newest = study.results[-1] if study.results else None
    return bool(newest and newest.state == ResultState.RELEASED and not study.is_open and not study.is_retracted)


def require_newest(study: Study, seen_version: str) -> None:
    """Called inside the writing transaction, so that of two people who act at once only the first succeeds."""
    if study.is_open:
        raise StaleError("More objects are arriving for this study. Review it again once they are analyzed.")
    if str(len(study.results)) != seen_version:
        by = study.results[-1].signed_by if study.results else None
        raise StaleError(
            f"{f'{by} signed' if by else 'The node made'} a newer version meanwhile. Review that one first."
        )


def sign(
    config: Config, study: Study, seen: Report, signer: Signer, decisions: Sequence[Decision], comment: str
) -> str:
    """`seen` is the report of the study's newest version."""
    if seen.signature and (seen.signature.decisions, seen.signature.comment) == (list(decisions), comment):
        raise OperationError("nothing differs from the signed version")
    answers, user, amends = model_findings(seen), signer.user, last_signed(study) is not None
    signature = Signature(user.name, user.full_name, signer.organization, answers, list(decisions), comment, amends)
    findings = seen.findings.model_copy(update={"findings": reviewed(answers, decisions)})
    earlier = [result.uid for result in standing_results(study)]
    result = released_version(study)
    result.signed_by = user.name
    note_identity(result, seen)
    result.deliveries = first_deliveries(config, result)
    study.reviews = [] if seen.findings.synthetic else _reviews(seen, decisions)
    issued = datetime.now().astimezone()
    publish(
        DataFolder(config.data_dir),
        result,
        Report(findings, seen.context, result.uid, issued, result.version, earlier, None, signature),
    )
    changed = [
        f"{finding.analyzer} {finding.site or finding.number or finding.name}: {finding.value} "
        + ("left out" if decision.outcome == "rejected" else f"to {decision.value}")
        for finding, decision in zip(answers, decisions, strict=True)
        if decision.outcome != "accepted"
    ]
    return f"version {result.version}, " + ("; ".join(changed) or "every finding accepted")


def _reviews(report: Report, decisions: Sequence[Decision]) -> list[Review]:
    """Only answers that a person can judge count: not means and shares, nor where the model declined."""
    models, reviews = {model.task: model for model in report.findings.models}, []
    for finding, decision in zip(model_findings(report), decisions, strict=True):
        verdicts = {}
        if finding.name == "lesion":
            verdicts["lesions"] = decision.outcome != "rejected"
        is_judged = concept_of(finding).choices or finding.name == "suggestion"
        if is_judged and finding.value not in (None, INDETERMINATE) and verdicts.get("lesions", True):
            verdicts[finding.model or ""] = decision.outcome == "accepted"
        reviews += [
            Review(task=task, model=f"{model.name} {model.version}", model_sha256=model.sha256, agreed=agreed)
            for task, agreed in verdicts.items()
            if (model := models.get(task))
        ]
    return reviews
