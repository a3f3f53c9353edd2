"""The part of a migration that needs the data folder: what earlier versions recorded only in files."""

from contextlib import suppress

from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from analyzers.errors import MediaError
from dicom_node.errors import DocumentError
from dicom_node.store import listing
from dicom_node.store.fingerprints import digests_of
from dicom_node.store.folder import DataFolder
from dicom_node.store.tables import Instance, InstanceState, Result, ResultState
from dicom_node.store.versions import load_report, note_identity


def complete_rows(session: Session, folder: DataFolder) -> None:
    _note_identities(session, folder)
    _restore_replaced_pictures(session, folder)
    listing.update_all(session)


def _note_identities(session: Session, folder: DataFolder) -> None:
    unnoted = select(Result).where(Result.state == ResultState.RELEASED, Result.patient.is_(None))
    last = 0
    while batch := session.scalars(
        unnoted.options(joinedload(Result.study)).where(Result.id > last).order_by(Result.id).limit(200)
    ).all():
        for result in batch:
            with suppress(DocumentError):  # Whoever opens or sends this result is told of its lost report.
                note_identity(result, load_report(folder, result))
        listing.update_changed(session)
        last = batch[-1].id


def _restore_replaced_pictures(session: Session, folder: DataFolder) -> None:
    """Bring back pictures that were replaced.

    Up to revision 0002, any object replaced an earlier one under its UID. The next analysis takes both.
    """
    replaced = select(Instance).where(
        Instance.state == InstanceState.REPLACED, Instance.file.is_not(None), Instance.order.is_(None)
    )
    for row in session.scalars(replaced).all():
        same_uid = select(Instance).where(
            Instance.study_id == row.study_id, Instance.uid == row.uid, Instance.state == InstanceState.STORED
        )
        # An operator has not ruled on a replaced object, so one of another patient stays out.
        later = [one for one in session.scalars(same_uid) if one.file and one.patient == row.patient]
        with suppress(MediaError):
            pixels = [digests_of(folder.root / str(one.file)).pixels for one in (row, *later)] if later else []
            if pixels and pixels[0] not in pixels[1:]:
                row.state = InstanceState.STORED
