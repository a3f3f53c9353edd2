"""The files of a study, behind one interface."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Literal

from pydicom import Dataset, uid

from analyzers.errors import MediaError
from analyzers.media import dicom
from analyzers.media.archives import Scratch
from analyzers.media.frames import Frame, Picture, to_working_size
from analyzers.media.header import text_in
from analyzers.media.kinds import File, PlainKind, is_damaged_dicom
from analyzers.media.pictures import Page, pages_of, read_stored
from analyzers.media.skimming import skimmed_frames
from analyzers.media.survey import all_files_at, files_at
from analyzers.media.video import video_frames


@dataclass(frozen=True)
class Source:
    path: Path
    header: Dataset
    """The header. A plain file has the header that it would get when wrapped as DICOM."""
    kind: Literal["dicom", "picture", "video"] = "dicom"
    page: Page | None = None
    """The page of a picture file.

    Pages differ in size, so each is a source of its own. None stands for the whole file.
    """
    scratch: Scratch | None = field(default=None, compare=False)
    """The folder that keeps a file that was unpacked from a ZIP."""

    @property
    def uid(self) -> uid.UID:
        return uid.UID(text_in(self.header, "SOPInstanceUID"))

    def is_video(self) -> bool:
        return dicom.is_video(self.header) if self.kind == "dicom" else self.kind == "video"

    def frames(self, *, skim: bool = False) -> Iterator[Frame]:
        """The same frames either way. Skimming is quicker if few of them are looked at."""
        read_video = skimmed_frames if skim else video_frames
        if self.kind == "dicom":
            yield from dicom.dicom_frames(self.path, read_video)
        elif self.kind == "picture":
            for number, page in enumerate([self.page] if self.page else pages_of(self.path), start=1):
                yield Frame(number, None, partial(self._stored, page)).displayed(page.display)
        else:
            with self.path.open("rb") as file:
                yield from read_video(file, 0, 1)

    def _stored(self, page: Page) -> Picture:
        return to_working_size(read_stored(self.path, page.index))


def parts_of(path: Path, kind: PlainKind) -> Sequence[Page | None]:
    """The parts of a plain file, one for each source. A file that cannot be opened gives one, which then says why."""
    with suppress(MediaError):
        if kind == "picture":
            return pages_of(path)
    return [None]


def files_under(path: Path) -> list[Path]:
    """The file itself, or a folder's pictures, videos, DICOM objects and ZIPs. Its other files are logged."""
    if not path.is_dir():
        return [path]
    return [file.path for file in _wanted(files_at(path))]


def sources_at(path: Path) -> list[Source]:
    """The sources under a path, for work that needs no patient, where a plain file gets only the header that analysis
    asks for.
    """
    sources: list[Source] = []
    files = all_files_at(path, scratch := Scratch())
    for file in files if len(files) == 1 else _wanted(files):
        if file.reason:
            raise MediaError(f"{file.name.name} was not read: {file.reason}")
        kept = None if file.path == file.name else scratch
        if file.kind == "picture" or file.kind == "video":
            for page in parts_of(file.path, file.kind):
                header = Dataset()
                header.SOPClassUID, header.InstanceNumber = uid.VLEndoscopicImageStorage, len(sources) + 1
                later_page = [str(page.index)] if page and page.index else []
                header.SOPInstanceUID = uid.generate_uid(entropy_srcs=[ascii(file.name), *later_page])
                sources.append(Source(file.path, header, file.kind, page, kept))
        elif file.header is not None:
            sources.append(Source(file.path, file.header, scratch=kept))
    if not sources:
        raise MediaError(f"{path.name} holds no picture, video or DICOM object")
    return sources


def _wanted(files: Sequence[File]) -> Iterator[File]:
    """The files that may be sources. Damaged DICOM is among them, to be refused: it may be another patient's."""
    for file in files:
        if file.reason and not is_damaged_dicom(file):
            _warn_once(f"{str(file.name)!r} was not read: {file.reason}")
        else:
            yield file


@cache
def _warn_once(line: str) -> None:
    logging.getLogger(__name__).warning(line)
