"""How an operator settles a doubt about whose study it is: by stating its patient, or by splitting it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from pydicom.uid import generate_uid
from sqlalchemy import select

from analyzers.media.character_sets import is_legible
from dicom_node.config.settings import Config
from dicom_node.errors import OperationError
from dicom_node.store.folder import DataFolder
from dicom_node.store.listing import name_study
from dicom_node.store.status import status_of
from dicom_node.store.tables import AuditEntry, DeliveryState, Instance, InstanceState, Result, ResultState, Study
from dicom_node.store.versions import analysis_behind, new_version, results_in_force
from dicom_node.studies.identity import known_identities, misfiled_version, noted_order, order_claimed_by, own_orders
from dicom_node.studies.operations import require_pixels
from dicom_node.studies.release import first_deliveries
from reporting.identity import IdentityError, Patient, agreed_patient
from reporting.order import Order, agreed_order

Claim = TypeVar("Claim", Patient, Order)
_CURRENT = (InstanceState.STORED, InstanceState.EXCLUDED)


@dataclass(frozen=True)
class Statement:
    """What the operator typed. An empty field says nothing."""

    patient: Patient
    order: Order = field(default_factory=Order)


def reconcile(
    folder: DataFolder,
    study: Study,
    stated: Statement,
    *,
    all_objects: bool = False,
    replace_known: bool = False,
) -> str:
    """Release a study as the stated patient's. Objects of another person or visit are left out unless `all_objects`."""
    if status_of(study).state != "held" and not study.is_retracted:
        raise OperationError(f"the study is not held: it is {status_of(study).state}")
    current = [row for row in study.instances if row.state in _CURRENT]
    in_visit = [row for row in current if all_objects or not stated.order.differences(order_claimed_by(folder, row))]
    patient = _completed_patient(stated.patient, [Patient(**row.patient) for row in in_visit])
    kept = [row for row in in_visit if all_objects or Patient(**row.patient).may_be(patient)]
    if not kept:
        raise OperationError(
            "every object names another patient or order; to file them all under this one, add --all-objects"
        )
    order = _completed_order(stated.order, own_orders(folder, study, kept, patient))
    if fault := misfiled_version(study, patient, order):
        raise OperationError(f"{fault}: retract it first, or give each its own result with `endonode split`")
    if not replace_known:
        _require_known_identity(study, patient)
    for row in study.instances:
        row.is_reconciled = True
    kept_ids = {row.id for row in kept}
    for row in current:
        row.state = InstanceState.STORED if row.id in kept_ids else InstanceState.EXCLUDED
    require_pixels(study)
    study.patient, study.order, study.is_retracted = patient.model_dump(), order.model_dump(), False
    study.accession_number = order.accession_number
    words = f"version {new_version(study).version} is queued for {patient}; {order}"
    words += f"; {len(current) - len(kept)} objects left out"
    claimed = {name for row in kept for name, _ in order_claimed_by(folder, row).numbers}
    if claimed - {name for name, _ in order.numbers}:
        words += "; order numbers that came with another patient are left out"
    return words + ("; this replaces what the node knew of the ID" if replace_known else "")


def _completed_patient(stated: Patient, claims: Sequence[Patient]) -> Patient:
    """What the operator left out is copied: from the objects with this ID, and then from those with none."""
    patient, given = stated, stated.model_dump(exclude_defaults=True)
    with_id = [claim for claim in claims if claim.id and is_legible(claim.id)]
    for sources in (with_id, [claim for claim in claims if claim not in with_id]):
        fitting = [claim.model_copy(update=given) for claim in sources if claim.may_be(patient)]
        try:
            patient = agreed_patient([patient, *fitting])
        except IdentityError as error:
            raise OperationError(f"{error}: state it with --patient-name, --birth-date or --issuer") from error
        given = patient.model_dump(exclude_defaults=True)
    return patient


def _completed_order(stated: Order, claims: Sequence[Order]) -> Order:
    try:
        return agreed_order([stated, *(stated.completed_by(claim) for claim in claims)])
    except IdentityError as error:
        raise OperationError(
            f"{error}: state which one counts, as with --accession or --study-date, "
            "or give each visit its own result with `endonode split`"
        ) from error


def _require_known_identity(study: Study, patient: Patient) -> None:
    for name in ("name", "birth_date"):
        known = known_identities(study, patient)
        number, newest = next(((number, one) for number, one in known if getattr(one, name)), (0, patient))
        if newest.contradicts(patient, name):
            raise OperationError(
                f"study {number} went out for {newest}, and this one would go out for {patient}. Check the ID, or "
                "state --patient-name and --birth-date. If the earlier study was the one in error, add --replace-known"
            )


def split(config: Config, study: Study, chosen: Statement, study_uid: str, actor: str) -> str:
    """Move the objects that claim all that is `chosen` into a study of their own.

    It gets another Study Instance UID, by which a PACS or an EHR could otherwise file it with the first.
    """
    session, folder = study.session, DataFolder(config.data_dir)
    for row in study.instances:  # Objects that arrive later are sorted by these.
        row.order = order_claimed_by(folder, row).model_dump(exclude_defaults=True)
    moved = [
        row
        for row in study.instances
        if _matches(Patient(**row.patient), chosen.patient) and _matches(noted_order(row), chosen.order)
    ]
    moved_ids = {row.id for row in moved}
    staying = [row for row in study.stored if row.id not in moved_ids]
    if not any(row.state in _CURRENT for row in moved):
        raise OperationError("no object of the study matches: `endonode status STUDY` shows what each claims")
    if not staying:
        raise OperationError("no object would be left in the study: choose only those of the second patient or visit")
    for result in results_in_force(study):
        if not any(_went_out_for(result, row) for row in staying):
            raise OperationError(
                f"version {result.version} went out for these objects: split off the others, or retract it first"
            )
    if study_uid and session.scalar(select(Study.id).where(Study.uid == study_uid)):
        raise OperationError(f"the node already has a study with the UID {study_uid}")
    counted = [row for row in moved if row.state != InstanceState.EXCLUDED]
    part = Study(uid=study_uid or generate_uid(prefix=None), source_uid=study.source_uid or study.uid, has_pixels=True)
    part.accession_number = _accession_number(moved)
    session.add(part)
    for row in moved:
        row.study, row.is_reconciled = part, False
        row.state = InstanceState.STORED if row.state in _CURRENT else row.state
    require_pixels(part)
    new_version(part)
    study.has_pixels = any(row.file for row in study.instances)
    if not study.order:
        study.accession_number = _accession_number(staying)
    name_study(study)
    rest = _go_on_without(config, study, counted) if counted else "its result is unchanged"
    session.flush()
    part.audit.append(
        AuditEntry(actor=actor, action="split", detail=f"{len(moved)} objects came from study {study.id}")
    )
    return f"{len(moved)} objects are now study {part.id}, with the Study UID {part.uid}; of the rest, {rest}"


def _accession_number(rows: Sequence[Instance]) -> str:
    return next(filter(None, (noted_order(row).accession_number for row in rows)), "")


def _matches(claim: Claim, chosen: Claim) -> bool:
    wanted = chosen.model_dump(exclude_defaults=True)
    return all(getattr(claim, name).casefold() == text.casefold() for name, text in wanted.items())


def _went_out_for(result: Result, row: Instance) -> bool:
    is_same_patient = Patient(**row.patient).may_be(Patient(**result.patient or row.patient))
    is_same_order = not noted_order(row).differences(Order(**result.order or {}))
    return row.is_reconciled or (is_same_patient and is_same_order)


def _go_on_without(config: Config, study: Study, gone: Sequence[Instance]) -> str:
    """Give the rest of a split study its result.

    A result that covered just the remaining objects stands again, with its signature, and needs no pixel data.
    """
    released = [result for result in study.results if result.state == ResultState.RELEASED]
    if not released or released[-1].is_retraction:
        return f"version {new_version(study).version} is queued"
    last, closed_at = released[-1], analysis_behind(released[-1]).created_at
    if any(row.received_at > closed_at for row in study.instances) or any(row.received_at < closed_at for row in gone):
        return f"version {new_version(study).version} is queued"
    for unreleased in study.results[last.version :]:
        study.session.delete(unreleased)
    study.session.flush()
    study.session.expire(study, ["results"])
    study.is_open = False
    reached = {row.destination for row in last.deliveries if row.state != DeliveryState.CANCELLED}
    last.deliveries += [row for row in first_deliveries(config, last) if row.destination not in reached]
    return f"version {last.version} stands"
