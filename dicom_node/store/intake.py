"""Record what arrives."""

import hashlib
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset, dcmread
from sqlalchemy import select
from sqlalchemy.orm import Session

from analyzers.media.header import text_in
from dicom_node.store.database import Store
from dicom_node.store.folder import move_durably
from dicom_node.store.listing import name_study
from dicom_node.store.tables import Instance, InstanceState, Study
from dicom_node.store.versions import cancel_unsent
from reporting.identity import Patient


@dataclass(frozen=True)
class Arrival:
    header: Dataset
    calling_ae: str
    called_ae: str
    issuer: str

    @property
    def uid(self) -> str:
        return text_in(self.header, "SOPInstanceUID")

    @property
    def study_uid(self) -> str:
        return text_in(self.header, "StudyInstanceUID")

    def as_row(self, study: Study, state: InstanceState) -> Instance:
        patient = Patient.of(self.header, self.issuer).model_dump()
        return Instance(
            study_id=study.id,
            uid=self.uid,
            state=state,
            patient=patient,
            calling_ae=self.calling_ae,
            called_ae=self.called_ae,
        )


def record_object(store: Store, arrival: Arrival, spooled: Path) -> None:
    """Take over a file that is already synced. Once this returns, the object may be acknowledged."""
    twin = _identical_instance(store, arrival, spooled)
    with store.writing() as session:
        study = study_of(session, arrival)
        instance = None if twin is None else session.get_one(Instance, twin)
        if instance is None:
            for earlier in _under_same_uid(session, arrival):
                if earlier.state in (InstanceState.STORED, InstanceState.REFUSED):
                    earlier.state = InstanceState.REPLACED
            instance = arrival.as_row(study, InstanceState.STORED)
            session.add(instance)
            _reopen(study)
        elif study.is_open:
            study.last_received_at = time.time()
        if instance.file is None:
            target = store.folder.objects_of(study.uid) / f"{uuid.uuid4().hex}.dcm"
            instance.file, instance.size = str(target.relative_to(store.folder.root)), spooled.stat().st_size
            study.has_pixels = True
            move_durably(spooled, target)


def record_refusal(store: Store, arrival: Arrival, reason: str) -> None:
    """So that the study's result says what it lacks."""
    with store.writing() as session:
        study = study_of(session, arrival)
        if not _under_same_uid(session, arrival):
            instance = arrival.as_row(study, InstanceState.REFUSED)
            instance.detail = reason
            session.add(instance)
            if study.has_pixels:
                _reopen(study)


def fingerprint(path: Path) -> str:
    """Pixels, patient and order. A PACS that forwards a study back rewrites other attributes each time."""
    with path.open("rb") as file:
        header = dcmread(file, stop_before_pixels=True, defer_size="4 MB")
        digest = hashlib.file_digest(file, "sha256")
    digest.update((Patient.of(header).model_dump_json() + text_in(header, "AccessionNumber")).encode())
    return digest.hexdigest()


def _identical_instance(store: Store, arrival: Arrival, spooled: Path) -> int | None:
    # Outside the write lock, as hashing a long video takes seconds.
    with store.reading() as session:
        earlier = [(row.id, row.file, row.fingerprint) for row in _under_same_uid(session, arrival)]
    if not earlier:
        return None
    new = fingerprint(spooled)
    for instance_id, file, known in earlier:
        if new == (known or (file and fingerprint(store.folder.root / file))):
            return instance_id
    return None


def _under_same_uid(session: Session, arrival: Arrival) -> list[Instance]:
    return list(
        session.scalars(select(Instance).join(Study).where(Study.uid == arrival.study_uid, Instance.uid == arrival.uid))
    )


def study_of(session: Session, arrival: Arrival) -> Study:
    study = session.scalar(select(Study).where(Study.uid == arrival.study_uid))
    if study is None:
        study = Study(uid=arrival.study_uid, accession_number=text_in(arrival.header, "AccessionNumber"))
        name_study(study, Patient.of(arrival.header))
        session.add(study)
        session.flush()
    return study


def _reopen(study: Study) -> None:
    if not study.is_open:
        # The newcomer may name another patient, so nothing older goes out until it has been checked.
        cancel_unsent(study)
    study.is_open, study.last_received_at = True, time.time()
