"""Objects on their way in.

pynetdicom streams each to a temporary file. It cannot limit that file, drops the association if the disk fills,
and leaves the file behind if the sender dies, so it is given these files in place of its own.
A file is locked while it is written, which is how workers, on any machine, know that a transfer is under way.
"""

import fcntl
import os
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from pynetdicom import _config, dimse_messages

from analyzers.errors import MediaError
from analyzers.media.header import open_dicom, text_in
from dicom_node.store.folder import DISK_FULL, DataFolder, make_folder

_HEADER_BYTES = 256 * 1024
"""The bytes that are kept of a refused object, to tell which study it belongs to."""
_FLUSHED_BYTES = 8 * 1024 * 1024


class SpoolFile:
    def __init__(self, spool: "Spool") -> None:
        self.path = spool.folder.incoming / f"{uuid.uuid4().hex}.dcm"
        self.name, self.file = str(self.path), self
        self.refusal: str | None = None
        self.is_being_recorded = False
        self.writer = threading.current_thread()
        self._spool, self._size, self._flushed = spool, 0, 0
        self._descriptor: int | None = None

    def write(self, data: bytes) -> int:
        self._size += len(data)
        if self.refusal is None:
            try:
                self._append(data)
            except OSError:
                self._refuse(DISK_FULL)
        return len(data)

    def _append(self, data: bytes) -> None:
        if self._descriptor is None:
            self._descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        remaining = memoryview(data)
        while remaining:
            remaining = remaining[os.write(self._descriptor, remaining) :]
        if self._size - self._flushed > _FLUSHED_BYTES and hasattr(os, "posix_fadvise"):
            # On Linux this starts the writing to disk, so that little is left for the sync that the sender waits for.
            os.posix_fadvise(self._descriptor, self._flushed, 0, os.POSIX_FADV_DONTNEED)
            self._flushed = self._size
        if self._size > _HEADER_BYTES:
            self._check_limits()

    def _check_limits(self) -> None:
        if self._size > self._spool.largest:
            self._refuse(f"the object is past the limit of {self._spool.largest / 1e9:g} GB")
        elif self._spool.folder.free_bytes() < self._spool.reserve:
            self._refuse(DISK_FULL)

    def _refuse(self, reason: str) -> None:
        self.refusal = reason
        with suppress(OSError):
            os.truncate(self.path, min(_HEADER_BYTES, self.path.stat().st_size))

    def finish(self) -> None:
        """Bring the whole object to disk, or set `refusal`."""
        if self.refusal is None and self._descriptor is not None:
            self._check_limits()
            try:
                os.fsync(self._descriptor)
            except OSError:
                self._refuse(DISK_FULL)

    # With `write`, `name` and `file`, these are all that pynetdicom and pydicom ask of a file.
    def flush(self) -> None:
        pass

    def tell(self) -> int:
        return self._size

    def seek(self, offset: int, whence: int = 0) -> int:
        raise OSError("a spool file is only appended to")

    def close(self) -> None:
        if self._spool.files.pop(self.path, None) and self._descriptor is not None:
            os.close(self._descriptor)
            self.path.unlink(missing_ok=True)


class Spool:
    """The incoming files. There is one for each process, since pynetdicom's settings are process-wide."""

    def __init__(self, folder: DataFolder, largest: float, reserve: float) -> None:
        self.folder, self.largest, self.reserve = folder, largest, reserve
        self.files: dict[Path, SpoolFile] = {}
        make_folder(folder.incoming)
        studies_in_transfer(folder, 0)
        _config.STORE_RECV_CHUNKED_DATASET = True
        setattr(dimse_messages, "NamedTemporaryFile", self._new_file)  # noqa: B010

    def _new_file(self, **_: Any) -> SpoolFile:
        file = SpoolFile(self)
        self.files[file.path] = file
        return file

    def sweep(self) -> None:
        """Delete what senders left unfinished."""
        for file in list(self.files.values()):
            if not file.writer.is_alive() and not file.is_being_recorded:
                file.close()


def studies_in_transfer(folder: DataFolder, timeout_seconds: float) -> set[str]:
    """The studies being received, with "" for a transfer that has not yet said.

    This deletes what a dead receiver left.
    """
    found = set()
    for path in folder.incoming.glob("*.dcm"):
        with suppress(FileNotFoundError), path.open("rb") as file:
            status = os.fstat(file.fileno())
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.time() - status.st_mtime < 2 * timeout_seconds:  # Or its receiver is frozen.
                    found.add(_study_uid(path))
            else:
                if status.st_size or time.time() - status.st_mtime > 60:  # A new file is locked before its first byte.
                    path.unlink()
    return found


def _study_uid(path: Path) -> str:
    with suppress(MediaError), open_dicom(path) as dicom:
        return text_in(dicom.header, "StudyInstanceUID") if "Rows" in dicom.header else ""
    return ""
