"""Delete the pixel data of finished studies. Findings, reports and evidence pictures always stay."""

import shutil
import time
import uuid
from contextlib import suppress

from sqlalchemy import select

from dicom_node.config.settings import Storage
from dicom_node.logs import log
from dicom_node.store.database import Store
from dicom_node.store.fingerprints import digests_of
from dicom_node.store.folder import make_folder
from dicom_node.store.status import is_finished
from dicom_node.store.tables import AuditEntry, Instance, Study


def apply_retention(store: Store, settings: Storage) -> None:
    _empty_trash(store)
    if settings.keep_days is None and settings.disk_mark_percent is None:
        return
    with store.reading() as session:
        oldest_first = select(Study.id, Study.last_received_at).where(Study.has_pixels).order_by(Study.last_received_at)
        candidates = session.execute(oldest_first).all()
    for study_id, received_at in candidates:
        if settings.keep_days is not None and received_at < time.time() - settings.keep_days * 86400:
            _delete_pixels(store, study_id, f"older than {settings.keep_days:g} days")
        elif settings.disk_mark_percent is not None and store.folder.used_percent() > settings.disk_mark_percent:
            _delete_pixels(store, study_id, f"the disk is over {settings.disk_mark_percent:g}% full")
        else:
            return


def _delete_pixels(store: Store, study_id: int, why: str) -> None:
    with store.reading() as session:
        if not is_finished(study := session.get_one(Study, study_id)):
            return
        files = {row.id: store.folder.root / row.file for row in study.instances if row.file}
    digests = {instance_id: digests_of(path) for instance_id, path in files.items() if path.exists()}
    # Under the write lock, which the receiver also holds while it adds a file.
    with store.writing() as session:
        if not is_finished(study := session.get_one(Study, study_id)):
            return
        for row in study.instances:
            row.file = None
            row.fingerprint, row.pixel_digest = digests.get(row.id, (row.fingerprint, row.pixel_digest))
        study.has_pixels = False
        study.audit.append(AuditEntry(actor="retention", action="delete pixel data", detail=why))
        _discard_unclaimed_files(store, study)
    _empty_trash(store)
    log.info("Study %d: pixel data deleted, %s", study_id, why)


def _empty_trash(store: Store) -> None:
    for path in store.folder.trash.glob("*"):
        with suppress(FileNotFoundError):  # Another worker may be at it.
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


def _discard_unclaimed_files(store: Store, study: Study) -> None:
    """Move the study's folder to the trash, but for the files that the other parts of a split study keep."""
    uid, folder = study.source_uid or study.uid, store.folder.objects_of(study)
    claimed = select(Instance.file).join(Study).where((Study.uid == uid) | (Study.source_uid == uid))
    kept = {store.folder.root / file for file in study.session.scalars(claimed) if file}
    make_folder(store.folder.trash)
    for path in set(folder.glob("*")) - kept if kept else {folder}:
        with suppress(FileNotFoundError):
            path.rename(store.folder.trash / uuid.uuid4().hex)
