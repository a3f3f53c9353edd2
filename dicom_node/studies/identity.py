"""Whose study it is and under which order, from what its objects claim and what the node has sent."""

from collections.abc import Iterator, Sequence

from pydicom import Dataset
from sqlalchemy import select

from analyzers.errors import MediaError
from analyzers.media.character_sets import use_character_set
from analyzers.media.header import read_header
from dicom_node.errors import AnalysisError
from dicom_node.store.folder import DataFolder
from dicom_node.store.tables import Instance, InstanceState, Result, ResultState, Study
from dicom_node.store.versions import analysis_behind, results_in_force
from reporting.identity import IdentityError, Patient, agreed_patient
from reporting.order import Order, agreed_order


def header_of(folder: DataFolder, row: Instance, character_set: str = "") -> Dataset:
    try:
        return use_character_set(read_header(folder.root / str(row.file)), row.character_set or character_set)
    except MediaError as error:
        raise AnalysisError(f"the stored file {row.file} is missing or damaged: {error}") from error


def order_claimed_by(folder: DataFolder, row: Instance) -> Order:
    """The object's order. For an object from before revision 0003, only its file tells."""
    return Order.of(header_of(folder, row)) if row.order is None and row.file else noted_order(row)


def noted_order(row: Instance) -> Order:
    return Order(accession_number=row.study.accession_number) if row.order is None else Order(**row.order)


def identity_of(folder: DataFolder, study: Study) -> tuple[Patient, Order]:
    """The study's patient and order. It raises IdentityError where a result would have to be held."""
    patient = patient_of(study)
    # What an operator settled stands for the objects that the study had then.
    unsettled = [row for row in study.stored if study.order is None or not row.is_reconciled]
    order = agreed_order([Order(**study.order or {}), *own_orders(folder, study, unsettled, patient)])
    if fault := misfiled_version(study, patient, order):
        raise IdentityError(fault)
    return patient, order


def patient_of(study: Study) -> Patient:
    """The study's patient. A replaced object keeps its say: a result may have gone out under its identity."""
    counted = [row for row in study.instances if row.state != InstanceState.EXCLUDED and not row.is_reconciled]
    return agreed_patient(Patient(**claim) for claim in [study.patient, *(row.patient for row in counted)] if claim)


def own_orders(folder: DataFolder, study: Study, rows: Sequence[Instance], patient: Patient) -> list[Order]:
    """The orders of these objects, but only the date and time of one that is another patient's.

    An order belongs to the patient with whom it first came, since correcting a name at the scope leaves it in place.
    """
    claims = {row.id: (Patient(**row.patient), order_claimed_by(folder, row)) for row in study.instances}
    owners: dict[tuple[str, str], Patient] = {}
    for claimed, order in dict.fromkeys(claims.values()):
        for number in order.numbers:
            owners.setdefault(number, claimed)
    return [
        order
        if claimed.may_be(patient) and all(owners[number].may_be(patient) for number in order.numbers)
        else Order(date=order.date, time=order.time)
        for claimed, order in dict.fromkeys(claims[row.id] for row in rows)
    ]


def misfiled_version(study: Study, patient: Patient, order: Order) -> str | None:
    """The reason why an earlier version stands in the way, if one does.

    A result that a destination may hold under another patient or order is not replaced by a new version.
    """
    for result in results_in_force(study):
        if result.patient and not Patient(**result.patient).has_id_of(patient):
            return f"version {result.version} went out under another Patient ID"
        if disputed := Order(**result.order or {}).differences(order):
            return f"version {result.version} went out under another {disputed[0]}"
    return None


def known_identities(study: Study, patient: Patient) -> Iterator[tuple[int, Patient]]:
    """The other studies that have gone out under this ID, or are about to, by number and with the newest first."""
    analyses = select(Result.id).where(
        Result.patient_id == patient.id,
        Result.study_id != study.id,
        Result.state == ResultState.RELEASED,
        Result.signed_by.is_(None),
        ~Result.is_retraction,
    )
    # A placeholder ID may have thousands of studies, of which the newest usually settles the question.
    for number in study.session.scalars(analyses.order_by(Result.id.desc())).all():
        result = study.session.get_one(Result, number)
        if (known := Patient(**result.patient or {})).has_id_of(patient) and _stands(result):
            yield result.study_id, known


def birth_date_conflict(study: Study, patient: Patient) -> str | None:
    """The newest birth date counts, as an operator may have corrected an older one."""
    is_confirmed = bool(study.patient and study.patient["birth_date"])
    if is_confirmed or not patient.birth_date:
        return None
    for number, known in known_identities(study, patient):
        if known.birth_date:
            differs = known.birth_date != patient.birth_date
            return f"study {number} went out under this Patient ID with another birth date" if differs else None
    return None


def _stands(analysis: Result) -> bool:
    """Whether it, or a signed version of it, may be at a destination or is still to go there."""
    study, newest = analysis.study, analysis.study.results[-1]
    is_to_go = newest.state == ResultState.RELEASED and not newest.is_retraction
    waiting = [newest] if is_to_go and (newest.deliveries or study.origin.is_sent_unasked) else []
    return any(analysis_behind(result) is analysis for result in [*results_in_force(study), *waiting])
