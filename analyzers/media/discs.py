"""A DICOM disc: the files that its DICOMDIR lists, and the viewer and web pages that come with them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from pydicom import Dataset

from analyzers.errors import MediaError
from analyzers.media.header import items_in, number_in, text_in
from analyzers.media.kinds import File, is_damaged_dicom
from analyzers.media.pictures import pages_of

_EXTRA = re.compile(r"ihe_pdi|viewer|thumb|icon|logo|splash|banner|autorun|html|help|read.?me|manual|licen[cs]e", re.I)
_SOFTWARE = (".exe", ".dll", ".jar", ".htm", ".html")
_SMALLEST_PICTURE = 240
"""The least length of the shorter side. A capsule's frames have 256 pixels or more."""


@dataclass(frozen=True)
class Entry:
    path: Path
    """The listed file, which may not exist."""
    study_uid: str
    is_image: bool


def entries_of(dicomdir: File) -> list[Entry]:
    """The files that a DICOMDIR lists.

    pydicom's FileSet drops missing files in silence, and finds none whose letter case a mount has changed.
    """
    records = items_in(dicomdir.header or Dataset(), "DirectoryRecordSequence")
    studies = dict(_studies_by_offset(records))

    @cache
    def listing(folder: Path) -> dict[str, Path]:
        with suppress(OSError):
            return {_plain_name(path.name): path for path in sorted(folder.iterdir(), reverse=True)}
        return {}

    entries = []
    for record in records:
        if (file_id := text_in(record, "ReferencedFileID")) and text_in(record, "RecordInUseFlag") != "0":
            path = dicomdir.path.parent
            for part in re.split(r"[/\\]", file_id.replace("\0", "")[:200]):  # No listing has "..", so none leads out.
                path = listing(path).get(_plain_name(part), path / (part if part.strip(".") else "_"))
            is_image = text_in(record, "DirectoryRecordType") in ("IMAGE", "")
            entries.append(Entry(path, studies.get(record.seq_item_tell, ""), is_image))
    return entries


def without_extras(files: Sequence[File], root: Path, listed: set[Path]) -> Iterator[File]:
    """The same files, with those of the disc's viewer and web pages as companions."""
    inside = {file.path: file.path.relative_to(root) for file in files if file.path.is_relative_to(root)}
    software = {path.parts[0] for path in inside.values() if path.suffix.lower() in _SOFTWARE}
    software -= {inside[path].parts[0] for path in listed if path in inside}
    for file in files:
        place = inside.get(file.path)
        if place and file.kind in ("picture", "video", "zip", "unread") and file.path not in listed:
            is_extra = _EXTRA.search(str(place)) or place.parts[0] in software
            if (is_extra and not is_damaged_dicom(file)) or _is_small_picture(file):
                file = replace(file, kind="companion", reason="it is a disc's thumbnail, logo or viewer")
        yield file


def _studies_by_offset(records: Sequence[Dataset]) -> Iterator[tuple[int, str]]:
    """The study of each record. Records are linked by their offsets, and may lie in any order."""
    unseen = {record.seq_item_tell: record for record in records}
    for study in (record for record in records if text_in(record, "DirectoryRecordType") == "STUDY"):
        waiting = [int(number_in(study, "OffsetOfReferencedLowerLevelDirectoryEntity"))]
        while waiting:
            if (record := unseen.pop(offset := waiting.pop(), None)) is not None:
                yield offset, text_in(study, "StudyInstanceUID")
                links = ("OffsetOfTheNextDirectoryRecord", "OffsetOfReferencedLowerLevelDirectoryEntity")
                waiting += [int(number_in(record, link)) for link in links]


def _plain_name(name: str) -> str:
    """The name without a mount's changes. A CD mounted without its long names shows IM1 as im1 or as IM1.;1."""
    return name.strip().removesuffix(";1").removesuffix(".").casefold()


def _is_small_picture(file: File) -> bool:
    with suppress(MediaError):
        return file.kind == "picture" and all(min(page.size) < _SMALLEST_PICTURE for page in pages_of(file.path))
    return False
