"""Back up a running node, and restore it onto either database. A backup is itself a data folder on SQLite."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import func, select, text
from sqlalchemy.orm import Session

from analyzers.progress import Progress
from dicom_node.errors import OperationError
from dicom_node.store.backfill import complete_rows
from dicom_node.store.database import Store
from dicom_node.store.folder import DataFolder, write_durably
from dicom_node.store.tables import Base, Study, User

_KEPT = ("objects", "results", "models", "pseudonym.key")
_PASSING = ("logins", "login_attempts", "heartbeats", "installation")
"""Tables that mean nothing after a restore. Nor do the queues, which are rebuilt from the rows."""
_LASTING = [table for table in Base.metadata.sorted_tables if table.name not in _PASSING]
_COMPLETE = "backup-complete"
_FINISHED, _UNFINISHED, _REPEAT_UNFINISHED = b"yes", b"no", b"interrupted"


def back_up(store: Store, target: Path, progress: Progress) -> int:
    """Back up, and return the count of studies. Onto an earlier backup of the same node, only new files are copied."""
    root, mark = store.folder.root.resolve(), target / _COMPLETE
    if target.resolve().is_relative_to(root):
        raise OperationError("a backup cannot lie inside the data folder")
    if target.exists() and any(target.iterdir()) and (not mark.exists() or DataFolder(target).workflows.exists()):
        raise OperationError(f"{target} is neither empty nor a backup")
    if not mark.exists():
        write_durably(mark, _UNFINISHED)
    copy = Store(target)
    # Files are written before the rows that name them, so the rows are read first and committed last.
    with store.reading() as source, copy.writing() as session:
        uids = dict(source.execute(select(Study.id, Study.uid)).all())
        if any(uids.get(number) != uid for number, uid in session.execute(select(Study.id, Study.uid))):
            raise OperationError(f"{target} has studies that this node lacks: back up into another folder")
        if mark.read_bytes() == _FINISHED:
            write_durably(mark, _REPEAT_UNFINISHED)
        _copy_rows(source, session)
        _copy_files(root, target, progress)
    write_durably(mark, _FINISHED)
    for folder in (target / "objects").glob("*"):  # What retention has deleted must not live on here.
        for path in folder.iterdir():
            if not (root / path.relative_to(target)).exists():
                path.unlink()
        with suppress(OSError):
            folder.rmdir()
    return len(uids)


def restore(store: Store, backup: Path, progress: Progress, *, previous: bool = False) -> int:
    """Restore a backup, and return the count of studies.

    With `previous`, a backup whose last run was interrupted gives what the run before it had copied.
    """
    mark = (backup / _COMPLETE).read_bytes() if (backup / _COMPLETE).exists() else _UNFINISHED
    if mark == _REPEAT_UNFINISHED and not previous:
        raise OperationError(
            f"{backup} is not a complete backup: its last run was interrupted. Back up again, or add --previous "
            "to restore the node as it was at the run before"
        )
    if mark not in (_FINISHED, _REPEAT_UNFINISHED):
        raise OperationError(f"{backup} is not a complete backup")
    with store.reading() as session:
        _require_empty(session)
    _require_no_other_files(store.folder.root, backup)
    _copy_files(backup, store.folder.root, progress)
    with _database_of(backup, store.folder.root) as copy, copy.reading() as source, store.writing() as session:
        _require_empty(session)
        _copy_rows(source, session)
        if copy.was_migrated:  # It had no files beside it then.
            complete_rows(session, store.folder)
        if store.is_shared:
            for table in _LASTING:
                session.execute(text(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}"))
        return session.scalar(select(func.count(Study.id))) or 0


@contextmanager
def _database_of(backup: Path, scratch_parent: Path) -> Iterator[Store]:
    """A copy of the backup's database. Opening it migrates it, and a backup is the way back to an older version."""
    if not (database := DataFolder(backup).database).exists():
        raise OperationError(f"{backup} is not a complete backup: it has no {database.name}")
    with TemporaryDirectory(dir=scratch_parent) as scratch:
        for file in backup.glob(f"{database.name}*"):
            shutil.copyfile(file, Path(scratch, file.name))
        copy = Store(Path(scratch))
        try:
            yield copy
        finally:
            copy.engine.dispose()


def _require_no_other_files(root: Path, backup: Path) -> None:
    """What an interrupted restore copied may stay. Anything else is of studies that the backup does not know."""
    for path in _files_in(root, ("objects", "results")):
        if not (backup / path.relative_to(root)).exists():
            raise OperationError(
                f"{root} holds files that the backup lacks, such as {path.relative_to(root)}: move the folder aside, "
                "restore into an empty data_dir, and send the newer studies again from its objects folder"
            )


def _require_empty(session: Session) -> None:
    if any(session.scalar(select(table.id).limit(1)) for table in (Study, User)):
        raise OperationError("this node already has studies or accounts: restore into an empty data_dir and database")


def _copy_rows(source: Session, target: Session) -> None:
    for table in reversed(_LASTING):
        target.execute(table.delete())
    for table in _LASTING:
        for rows in source.execute(select(table).execution_options(yield_per=5000)).mappings().partitions():
            target.execute(table.insert(), [dict(row) for row in rows])


def _files_in(root: Path, names: Sequence[str]) -> list[Path]:
    return [path for name in names for path in (root / name, *(root / name).rglob("[!.]*")) if path.is_file()]


def _copy_files(source: Path, target: Path, progress: Progress) -> None:
    files = _files_in(source, _KEPT)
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
