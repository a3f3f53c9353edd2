"""A clinician's signature, which makes a new version of a result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from analyzers.catalogue import kind_of
from analyzers.derivation import derive
from analyzers.findings import Finding
from analyzers.phrases import title_of, value_of
from dicom_node.config.settings import Config
from dicom_node.errors import OperationError
from dicom_node.store.database import Store
from dicom_node.store.status import last_signed
from dicom_node.store.tables import AuditEntry, ResultState, Review, Study, User
from dicom_node.store.versions import load_report, note_identity, released_version, results_in_force, save_report
from dicom_node.studies.choices import Choices, forget_choices
from dicom_node.studies.release import first_deliveries
from reporting.context import Report, Signature
from reporting.wording import person_words

LONGEST_COMMENT = 600


class StaleError(OperationError):
    """What the person saw is no longer the study's newest version."""


class AlreadySignedError(StaleError):
    """The same person has just signed the same choices, as with a double click."""


@dataclass(frozen=True)
class Signer:
    user: User
    organization: str


def can_be_signed(study: Study) -> bool:
    newest = study.results[-1] if study.results else None
    return bool(newest and newest.state == ResultState.RELEASED and not study.is_open and not study.is_retracted)


def require_newest(study: Study, seen_version: int) -> None:
    """Refuse an action on an older version. Inside a writing transaction, only the first of two people succeeds."""
    if study.is_open:
        raise StaleError("More objects are arriving for this study. Review it again once they are analyzed.")
    if len(study.results) != seen_version:
        who = "The node made"
        if study.results and (name := study.results[-1].signed_by):
            who = f"{person_words(full_names(study).get(name, name))} signed"
        raise StaleError(f"{who} a newer version meanwhile. Review that one first.")


def full_names(study: Study) -> dict[str, str]:
    return {user.name: user.full_name for user in study.session.query(User)}


def sign(config: Config, store: Store, study_id: int, signer: Signer, choices: Choices) -> None:
    with store.reading() as session:
        study = session.get_one(Study, study_id)
        _require_signable(store, study, signer, choices)
        seen = load_report(store.folder, study.results[-1])
        amended = load_report(store.folder, signed) if (signed := last_signed(study)) else None
    report = _signed_report(seen, signer, choices, is_amendment=amended is not None)
    changes = _changes(amended or seen, report)
    if seen.signature and not changes:
        raise OperationError("nothing differs from the signed version")
    with store.writing() as session:
        study = session.get_one(Study, study_id)
        _require_signable(store, study, signer, choices)
        earlier = [result.uid for result in results_in_force(study)]
        result = released_version(study)
        result.signed_by = signer.user.name
        note_identity(result, seen)
        result.deliveries = first_deliveries(config, result)
        study.reviews = _reviews(report)
        forget_choices(study, signer.user)
        detail = _history_line(result.version, amended, changes)
        session.add(AuditEntry(study_id=study_id, actor=signer.user.name, action="sign", detail=detail))
        save_report(store.folder, result, replace(report, uid=result.uid, version=result.version, replaces=earlier))


def _require_signable(store: Store, study: Study, signer: Signer, choices: Choices) -> None:
    for following in study.results[choices.version : choices.version + 1]:
        signature = load_report(store.folder, following).signature if following.signed_by == signer.user.name else None
        if signature and (signature.decisions, signature.comment) == (choices.decisions, choices.comment):
            raise AlreadySignedError("You have already signed this.")
    require_newest(study, choices.version)
    if not can_be_signed(study):
        raise OperationError("this study has no result to sign")


def _signed_report(seen: Report, signer: Signer, choices: Choices, *, is_amendment: bool) -> Report:
    if undecided := [title_of(answer) for answer in seen.answers if answer.id not in choices.decisions]:
        raise OperationError(f"{undecided[0]} needs a decision")
    if len(choices.comment) > LONGEST_COMMENT:
        raise OperationError(f"the comment has more than {LONGEST_COMMENT} characters")
    user, answers = signer.user, seen.answers
    signature = Signature(
        user.name, user.full_name, signer.organization, answers, choices.decisions, choices.comment, is_amendment
    )
    findings = seen.findings.model_copy(update={"findings": derive(answers, choices.decisions)})
    return replace(seen, findings=findings, issued=datetime.now().astimezone(), signature=signature)


def _changes(before: Report, after: Report) -> list[str]:
    old, new = (
        {finding.id: finding for finding in report.current_findings if not kind_of(finding).is_supplement}
        for report in (before, after)
    )
    changes = [change for key in old | new if (change := _change(old.get(key), new.get(key)))]
    was, now = (report.signature.comment if report.signature else "" for report in (before, after))
    if was != now:
        changes.append(f'the comment "{was}" was {"changed" if now else "removed"}' if was else "a comment was added")
    return changes


def _change(old: Finding | None, new: Finding | None) -> str | None:
    if old and new:
        return f'{title_of(new)}: "{value_of(old)}" became "{value_of(new)}"' if old.value != new.value else None
    if old:
        return f'{title_of(old)}: "{value_of(old)}" was left out'
    return f'{title_of(new)}: "{value_of(new)}" was added' if new else None


def _history_line(version: int, amended: Report | None, changes: Sequence[str]) -> str:
    if amended and amended.signature:
        earlier = f"version {amended.version}, which {person_words(amended.signature.name)} signed"
        return f"Version {version} amends {earlier}. " + ("; ".join(changes) or "No finding differs")
    return f"Version {version} follows the models' answers. " + ("; ".join(changes) or "Every finding was accepted")


def _reviews(report: Report) -> list[Review]:
    """The signer's agreement with each answer that a person can judge."""
    if report.findings.synthetic:
        return []
    models = {model.task: model for model in report.findings.models}
    signed = {finding.id: finding for finding in report.current_findings}
    return [
        Review(task=task, model=f"{model.name} {model.version}", model_sha256=model.sha256, agreed=agreed)
        for answer in report.answers
        for task, agreed in kind_of(answer).agreement(answer, signed.get(answer.id)).items()
        if (model := models.get(task))
    ]
