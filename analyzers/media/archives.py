"""Unpack a ZIP into a folder of its own, within limits."""

import re
import shutil
import tempfile
import weakref
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from analyzers.errors import MediaError, first_line
from analyzers.media.limits import MAX_UNPACKED_FILES, MAX_ZIP_RATIO, ZIP_ALLOWANCE_BYTES

_FAULTS = (BadZipFile, EOFError, NotImplementedError, OSError, ValueError, zlib.error)
_LONGEST_NAME = 400
"""The longest name of a member with its folders, which bounds how deep they go."""


class NoArchiveError(Exception):
    """A program or a document without pictures, which only uses ZIP as its format."""


class Scratch:
    """Private folders that are deleted at the end of a `with` block, or once nothing refers to this."""

    def __init__(self) -> None:
        self._deletions: list[Callable[[], object]] = []

    def __enter__(self) -> "Scratch":
        return self

    def __exit__(self, *_: object) -> None:
        for delete in self._deletions:
            delete()

    def new_folder(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="endonode-")).resolve()
        self._deletions.append(weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True))
        return folder


@dataclass
class Allowance:
    """What a ZIP and the ZIPs inside it may still unpack to."""

    size: int
    files: int = MAX_UNPACKED_FILES

    @classmethod
    def of(cls, archive: Path, most_bytes: int) -> "Allowance":
        return cls(min(most_bytes, max(ZIP_ALLOWANCE_BYTES, MAX_ZIP_RATIO * archive.stat().st_size)))

    def take(self, size: int, files: int) -> None:
        if size > self.size:
            raise MediaError(f"it unpacks to {size / 1e6:,.0f} MB, past the limit of {self.size / 1e6:,.0f} MB")
        if files > self.files:
            raise MediaError(f"it holds {files:,} files, past the limit of {self.files:,}")
        self.size, self.files = self.size - size, self.files - files


def unpack(archive: Path, folder: Path, allowance: Allowance) -> dict[Path, str]:
    """Unpack the ZIP, and return the members that could not be unpacked, each with the reason."""
    try:
        with ZipFile(archive) as opened:
            members = [member for member in opened.infolist() if not member.filename.endswith(("/", "\\"))]
            _check_is_archive([member.filename for member in members])
            # zipfile never gives more of a member than its stated size.
            allowance.take(size := sum(member.file_size for member in members), len(members))
            if size > 0.9 * shutil.disk_usage(folder).free:
                raise MediaError(f"it unpacks to {size / 1e6:,.0f} MB, and the folder for temporary files lacks room")
            failures = {}
            for number, member in enumerate(members):
                target = folder.joinpath(*_safe_parts(member.filename[-_LONGEST_NAME:]))
                try:
                    if target in failures or target.exists():  # A ZIP may hold one name twice.
                        target = target.with_stem(f"{target.stem}~{number}")
                    _unpack_member(opened, member, target)
                except (MediaError, *_FAULTS) as error:
                    failures[target] = str(error) if isinstance(error, MediaError) else "it is damaged in its ZIP"
            return failures
    except _FAULTS as error:
        raise MediaError(f"the ZIP is truncated or corrupt ({first_line(error)})") from error


def _check_is_archive(names: list[str]) -> None:
    if "META-INF/MANIFEST.MF" in names:
        raise NoArchiveError("it is a program")
    if "[Content_Types].xml" in names or "mimetype" in names:
        if any("/media/" in name or name.startswith("Pictures/") for name in names):
            raise MediaError("it is a document, whose pictures cannot be read")
        raise NoArchiveError("it is a document without pictures")
    if not names:
        raise NoArchiveError("it is an empty ZIP")


def _safe_parts(name: str) -> list[str]:
    """The parts of a member's path. Nothing leads out of the folder, and nothing becomes hidden by trying."""
    return ["_" if part == ".." else part for part in re.split(r"[/\\]", name) if part not in ("", ".")] or ["_"]


def _unpack_member(archive: ZipFile, member: ZipInfo, target: Path) -> None:
    if member.flag_bits & 1:
        raise MediaError("it is encrypted: unpack the ZIP with its password first")
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # zipfile bounds the memory of no other method.
        raise MediaError("its ZIP uses a method other than Deflate: unpack it first")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with archive.open(member) as packed, target.open("wb") as file:
            shutil.copyfileobj(packed, file, 2**20)
    except _FAULTS:
        target.unlink(missing_ok=True)
        raise
