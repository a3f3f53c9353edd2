"""Record what arrives."""

import time
import uuid
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydicom import Dataset
from sqlalchemy import select
from sqlalchemy.orm import Session

from analyzers.media.header import text_in
from dicom_node.store.database import Store
from dicom_node.store.fingerprints import Digests, digests_of
from dicom_node.store.folder import move_durably
from dicom_node.store.listing import name_study
from dicom_node.store.tables import Instance, InstanceState, Study
from dicom_node.store.versions import cancel_unsent
from dicom_node.studies.identity import noted_order
from reporting.identity import Patient
from reporting.order import Order

_LOST_PICTURE = "another object came under its UID after retention had deleted it"


@dataclass(frozen=True)
class Arrival:
    header: Dataset
    calling_ae: str
    called_ae: str
    issuer: str
    character_set: str = ""

    @property
    def uid(self) -> str:
        return text_in(self.header, "SOPInstanceUID")

    @property
    def study_uid(self) -> str:
        return text_in(self.header, "StudyInstanceUID")

    @cached_property
    def patient(self) -> Patient:
        return Patient.of(self.header, self.issuer)

    @cached_property
    def order(self) -> Order:
        return Order.of(self.header)

    def as_row(self, study: Study, state: InstanceState) -> Instance:
        return Instance(
            study_id=study.id,
            uid=self.uid,
            state=state,
            patient=self.patient.model_dump(),
            order=self.order.model_dump(exclude_defaults=True),
            character_set=self.character_set,
            calling_ae=self.calling_ae,
            called_ae=self.called_ae,
        )

    def is_of_same_visit(self, row: Instance) -> bool:
        return self.patient.may_be(Patient(**row.patient)) and not self.order.differences(noted_order(row))


def record_object(store: Store, arrival: Arrival, spooled: Path) -> None:
    """Take over a file that is already synced. Once this returns, the object may be acknowledged."""
    new, hashed = _digests(store, arrival, spooled)
    with store.writing() as session:
        study = study_of(session, arrival)
        earlier = [row for row in _under_same_uid(session, study, arrival) if row.state != InstanceState.REPLACED]
        for row in earlier:
            row.fingerprint, row.pixel_digest = hashed.get(row.id, (row.fingerprint, row.pixel_digest))
        instance = next((row for row in earlier if new and row.fingerprint == new.fingerprint), None)
        if instance is None:
            for row in earlier:
                _replace_if_repeated(row, arrival, new)
            instance = arrival.as_row(study, InstanceState.STORED)
            instance.fingerprint, instance.pixel_digest = new or (None, None)
            session.add(instance)
            _reopen(study)
        elif instance.character_set != arrival.character_set and instance.patient != arrival.patient.model_dump():
            instance.character_set = arrival.character_set  # The analysis reads its name again.
            _reopen(study)
        elif study.is_open:
            study.last_received_at = time.time()
        if instance.file is None:
            target = store.folder.objects_of(study) / f"{uuid.uuid4().hex}.dcm"
            instance.file, instance.size = str(target.relative_to(store.folder.root)), spooled.stat().st_size
            study.has_pixels = True
            move_durably(spooled, target)


def record_refusal(store: Store, arrival: Arrival, reason: str) -> None:
    """Record a refused object, so that the study's result says what it lacks."""
    with store.writing() as session:
        study = study_of(session, arrival)
        if not _under_same_uid(session, study, arrival):
            instance = arrival.as_row(study, InstanceState.REFUSED)
            instance.detail = reason
            session.add(instance)
            if study.has_pixels:
                _reopen(study)


def study_of(session: Session, arrival: Arrival) -> Study:
    if (study := _known_study(session, arrival)) is None:
        study = Study(uid=arrival.study_uid, accession_number=arrival.order.accession_number)
        name_study(study, arrival.patient)
        session.add(study)
        session.flush()
    return study


def _known_study(session: Session, arrival: Arrival) -> Study | None:
    """The object's study.

    Where an operator has split a study, an object goes to the first part whose patient and order it fits.
    """
    uid = arrival.study_uid
    parts = session.scalars(
        select(Study).where((Study.uid == uid) | (Study.source_uid == uid)).order_by(Study.id)
    ).all()
    if len(parts) < 2:
        return parts[0] if parts else None
    for part in parts:
        stored = select(Instance).where(Instance.study_id == part.id, Instance.state == InstanceState.STORED)
        if (first := session.scalar(stored.order_by(Instance.id).limit(1))) and arrival.is_of_same_visit(first):
            return part
    return parts[0]


def _replace_if_repeated(row: Instance, arrival: Arrival, new: Digests | None) -> None:
    """Replace an earlier object that this one repeats.

    Another picture under the same UID replaces nothing: both are analyzed.
    """
    if row.state == InstanceState.REFUSED:
        row.state, row.detail = InstanceState.REPLACED, ""
    elif row.state == InstanceState.STORED and new:
        if row.pixel_digest == new.pixels:
            row.state = InstanceState.REPLACED
        elif row.file is None and arrival.is_of_same_visit(row):
            # An archive may send it back in another transfer syntax, and then the first bytes never come again.
            row.state, row.detail = InstanceState.REPLACED, _LOST_PICTURE


def _digests(store: Store, arrival: Arrival, spooled: Path) -> tuple[Digests | None, dict[int, Digests]]:
    """The newcomer's, if its UID is known, and those that rows under that UID still lack."""
    # Outside the write lock, as hashing a long video takes seconds.
    with store.reading() as session:
        study = _known_study(session, arrival)
        earlier = _under_same_uid(session, study, arrival) if study else []
        unhashed = {row.id: row.file for row in earlier if row.file and not row.pixel_digest}
    if not earlier:
        return None, {}
    return digests_of(spooled), {number: digests_of(store.folder.root / file) for number, file in unhashed.items()}


def _under_same_uid(session: Session, study: Study, arrival: Arrival) -> list[Instance]:
    return list(session.scalars(select(Instance).where(Instance.study_id == study.id, Instance.uid == arrival.uid)))


def _reopen(study: Study) -> None:
    if not study.is_open:
        # The newcomer may name another patient, so nothing older goes out until it has been checked.
        cancel_unsent(study)
    study.is_open, study.last_received_at = True, time.time()
