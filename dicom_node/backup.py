"""Back up a running node, and restore it onto either database. A backup is itself a data folder on SQLite."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from sqlalchemy import func, select, text
from sqlalchemy.orm import Session

from analyzers.progress import Progress
from dicom_node.errors import OperationError
from dicom_node.store.database import Store
from dicom_node.store.folder import DataFolder, write_durably
from dicom_node.store.tables import Base, Study, User

_KEPT = ("objects", "results", "models", "pseudonym.key")
_PASSING = ("logins", "login_attempts", "heartbeats", "installation")
"""Tables that mean nothing after a restore. Nor do the queues, which are rebuilt from the rows."""
_LASTING = [table for table in Base.metadata.sorted_tables if table.name not in _PASSING]
_COMPLETE = "backup-complete"


def back_up(store: Store, target: Path, progress: Progress) -> int:
    """Onto an earlier backup of the same node, only new files are copied. Returns the count of studies."""
    root, mark = store.folder.root.resolve(), target / _COMPLETE
    if target.resolve().is_relative_to(root):
        raise OperationError("a backup cannot lie inside the data folder")
    if target.exists() and any(target.iterdir()) and (not mark.exists() or DataFolder(target).workflows.exists()):
        raise OperationError(f"{target} is neither empty nor a backup")
    if not mark.exists():
        write_durably(mark, b"no")
    copy = Store(target)
    # Files are written before the rows that name them, so the rows are read first and committed last.
    with store.reading() as source, copy.writing() as session:
        uids = dict(source.execute(select(Study.id, Study.uid)).all())
        if any(uids.get(number) != uid for number, uid in session.execute(select(Study.id, Study.uid))):
            raise OperationError(f"{target} has studies that this node lacks: back up into another folder")
        _copy_rows(source, session)
        _copy_files(root, target, progress)
    write_durably(mark, b"yes")
    for folder in (target / "objects").glob("*"):  # What retention has deleted must not live on here.
        if not (root / "objects" / folder.name).exists():
            shutil.rmtree(folder)
    return len(uids)


def restore(store: Store, backup: Path, progress: Progress) -> int:
    if not (mark := backup / _COMPLETE).exists() or mark.read_bytes() != b"yes":
        raise OperationError(f"{backup} is not a complete backup")
    with store.reading() as session:
        _require_empty(session)
    _copy_files(backup, store.folder.root, progress)
    with Store(backup).reading() as source, store.writing() as session:
        _require_empty(session)
        _copy_rows(source, session)
        if store.is_shared:
            for table in _LASTING:
                session.execute(text(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}"))
        return session.scalar(select(func.count(Study.id))) or 0


def _require_empty(session: Session) -> None:
    if any(session.scalar(select(table.id).limit(1)) for table in (Study, User)):
        raise OperationError("this node already has studies or accounts: restore into an empty data_dir and database")


def _copy_rows(source: Session, target: Session) -> None:
    for table in reversed(_LASTING):
        target.execute(table.delete())
    for table in _LASTING:
        for rows in source.execute(select(table).execution_options(yield_per=5000)).mappings().partitions():
            target.execute(table.insert(), [dict(row) for row in rows])


def _copy_files(source: Path, target: Path, progress: Progress) -> None:
    files = [path for name in _KEPT for path in (source / name, *(source / name).rglob("[!.]*")) if path.is_file()]
    for done, path in enumerate(files):
        progress("Copying", done / len(files))
        copy = target / path.relative_to(source)
        with suppress(FileNotFoundError):  # Retention may delete it meanwhile.
            if not copy.exists() or _stamp(copy) != _stamp(path):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, partial := copy.with_name(f".{copy.name}.partial"))
                partial.replace(copy)
    os.sync()


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
