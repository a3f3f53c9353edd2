"""Where things lie in the data folder, and writes that survive a power cut."""

import errno
import hashlib
import os
import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path

from dicom_node.store.tables import Result, Study

DISK_FULL = "the node's disk is full"


@dataclass(frozen=True)
class DataFolder:
    root: Path

    @property
    def database(self) -> Path:
        return self.root / "endonode.sqlite"

    @property
    def workflows(self) -> Path:
        return self.root / "workflows.sqlite"

    @property
    def incoming(self) -> Path:
        return self.root / "incoming"

    @property
    def models(self) -> Path:
        return self.root / "models"

    @property
    def uploads(self) -> Path:
        return self.root / "uploads"

    @property
    def pairing(self) -> Path:
        return self.root / "postgresql.id"

    @property
    def trash(self) -> Path:
        """Where files wait to be deleted, which is too slow to do under the write lock."""
        return self.root / "trash"

    def lock_of(self, role: str) -> Path:
        return self.root / ("node.lock" if role == "receiver" else f"{role}.lock")

    def objects_of(self, study: Study) -> Path:
        """The parts of a split study share it."""
        # A UID comes from the network, so only its hash becomes a path.
        return self.root / "objects" / hashlib.sha256((study.source_uid or study.uid).encode()).hexdigest()[:32]

    def of_result(self, result: Result) -> Path:
        return self.root / "results" / str(result.study_id) / (result.folder or str(result.version))

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.root).free

    def used_percent(self) -> float:
        usage = shutil.disk_usage(self.root)
        return 100 * usage.used / (usage.used + usage.free)


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def write_durably(path: Path, content: bytes) -> None:
    make_folder(path.parent)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        partial.unlink(missing_ok=True)  # Or each try on a full disk would fill it further.
        raise
    move_durably(partial, path)


def move_durably(source: Path, target: Path) -> None:
    make_folder(target.parent)
    source.replace(target)
    _sync_folder(target.parent)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
