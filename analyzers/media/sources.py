"""The files of a study, behind one interface."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydicom import Dataset, uid

from analyzers.errors import MediaError
from analyzers.media import dicom
from analyzers.media.frames import Frame, to_working_size
from analyzers.media.header import is_dicom, read_header, text_in
from analyzers.media.pictures import read_picture
from analyzers.media.skimming import skimmed_frames
from analyzers.media.video import video_frames

PLAIN_KINDS: dict[str, Literal["picture", "video"]] = {
    **dict.fromkeys((".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff"), "picture"),
    **dict.fromkeys((".mp4", ".m4v", ".mov", ".avi", ".mkv", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"), "video"),
}


@dataclass(frozen=True)
class Source:
    path: Path
    header: Dataset
    """A plain file has the header that it would get when wrapped as DICOM."""
    kind: Literal["dicom", "picture", "video"] = "dicom"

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
            yield Frame(1, None, lambda: to_working_size(read_picture(self.path)))
        else:
            with self.path.open("rb") as file:
                yield from read_video(file, 0)


def files_under(path: Path) -> list[Path]:
    """The file itself, or a folder's pictures, videos and DICOM objects."""
    if not path.is_dir():
        return [path]
    files = (file for file in sorted(path.rglob("*")) if file.is_file() and file.name.upper() != "DICOMDIR")
    shown = (file for file in files if not any(part.startswith(".") for part in file.relative_to(path).parts))
    return [file for file in shown if file.suffix.lower() in PLAIN_KINDS or is_dicom(file)]


def sources_at(path: Path) -> list[Source]:
    """For work that needs no patient, where a plain file gets only the header that analysis asks for."""
    sources = []
    for number, file in enumerate(files_under(path), start=1):
        if is_dicom(file):
            sources.append(Source(file, read_header(file)))
        elif kind := PLAIN_KINDS.get(file.suffix.lower()):
            header = Dataset()
            header.SOPClassUID, header.InstanceNumber = uid.VLEndoscopicImageStorage, number
            header.SOPInstanceUID = uid.generate_uid(entropy_srcs=[ascii(file)])
            sources.append(Source(file, header, kind))
    if not sources:
        raise MediaError(f"{path.name} holds no picture, video or DICOM object")
    return sources
