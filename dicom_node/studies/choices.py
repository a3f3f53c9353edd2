"""A signer's decisions and comment, which last from one version of a result to the next until they are signed."""

from dataclasses import dataclass

from pydantic import TypeAdapter
from sqlalchemy import delete, select

from analyzers.continuity import CarriedOver, carry_over
from analyzers.derivation import ACCEPTED, Decision
from dicom_node.store.folder import DataFolder
from dicom_node.store.status import last_signed
from dicom_node.store.tables import Study, UnsignedChoices, User
from dicom_node.store.versions import load_report
from reporting.context import Report

_DECISIONS = TypeAdapter(dict[str, Decision])


@dataclass(frozen=True)
class Choices:
    version: int
    """The version that the signer had in view."""
    decisions: dict[str, Decision]
    comment: str


@dataclass(frozen=True)
class Proposal:
    """What the form offers a signer for the newest version."""

    carried: CarriedOver
    comment: str = ""
    has_unsigned_choices: bool = False
    overtaken: Choices | None = None
    """The signer's choices from before someone else signed. They are shown, and never chosen again for them."""


def keep_choices(study: Study, user: User, choices: Choices) -> None:
    forget_choices(study, user)
    decisions = _DECISIONS.dump_python(choices.decisions, mode="json")
    study.session.add(
        UnsignedChoices(
            study_id=study.id, user_id=user.id, version=choices.version, decisions=decisions, comment=choices.comment
        )
    )


def forget_choices(study: Study, user: User) -> None:
    study.session.execute(delete(UnsignedChoices).filter_by(study_id=study.id, user_id=user.id))


def proposal_for(folder: DataFolder, study: Study, newest: Report, user: User) -> Proposal:
    """The user's unsigned choices if they are the latest word, and else those of the last signature."""
    proposal, signed = Proposal(CarriedOver({answer.id: ACCEPTED for answer in newest.answers}, {})), last_signed(study)
    if signed and (report := load_report(folder, signed)).signature:
        signature = report.signature
        proposal = Proposal(carry_over(signature.decisions, report.answers, newest.answers), signature.comment)
    if (unsigned := _unsigned_choices(study, user)) is None:
        return proposal
    if signed and signed.version > unsigned.version:
        return Proposal(proposal.carried, proposal.comment, overtaken=unsigned)
    seen = load_report(folder, study.results[unsigned.version - 1])
    carried = carry_over(unsigned.decisions, seen.answers, newest.answers)
    differs = (carried.decisions, unsigned.comment) != (proposal.carried.decisions, proposal.comment)
    return Proposal(carried, unsigned.comment, differs)


def _unsigned_choices(study: Study, user: User) -> Choices | None:
    """The user's unsigned choices.

    Those from before a retraction do not count, as they were about a study that may be another patient's.
    """
    row = study.session.scalar(select(UnsignedChoices).filter_by(study_id=study.id, user_id=user.id))
    if row is None or any(result.is_retraction for result in study.results[row.version - 1 :]):
        return None
    return Choices(row.version, _DECISIONS.validate_python(row.decisions), row.comment)
