"""Which studies a file that could not be read may belong to."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from analyzers.media.kinds import File


class Homes:
    def __init__(self, names_by_study: Mapping[str, Sequence[Path]]) -> None:
        self._folders = {study: {name.parent for name in names} for study, names in names_by_study.items()}
        self._homes = {study: Path(os.path.commonpath(folders)) for study, folders in self._folders.items()}

    def studies_of(self, file: File, root: Path) -> list[str]:
        """The studies that the file may belong to, by the best clue that there is.

        `root` is the path that the user gave.
        """
        if file.study_uid:
            return [file.study_uid] if file.study_uid in self._homes else []
        head, folder = _head(file.path), file.name.parent
        named = [study for study in self._homes if _holds_uid(head, study)]
        beside = [study for study, folders in self._folders.items() if folder in folders]
        if named or beside or file.name == root:
            return named or beside
        around = [study for study, home in self._homes.items() if folder.is_relative_to(home)]
        below = [study for study, home in self._homes.items() if home.is_relative_to(folder)]
        archive = next((parent for parent in file.name.parents if parent.is_file()), None)
        packed = [study for study, home in self._homes.items() if archive and home.is_relative_to(archive)]
        return below or packed or around


def _head(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(2**16)
    return b""


def _holds_uid(head: bytes, study_uid: str) -> bool:
    """Whether the file holds the UID as a whole value, which follows its length."""
    value = study_uid.encode(errors="replace")
    value += b"\0" * (len(value) % 2)
    length = (len(value) % 2**16).to_bytes(2, "little")
    return length + value in head or length + b"\0\0" + value in head
