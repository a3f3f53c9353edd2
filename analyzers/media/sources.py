"""The files of a study, behind one interface."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydicom import Dataset, uid

from analyzers.media import dicom
from analyzers.media.frames import Frame, to_working_size
from analyzers.media.header import text_in
from analyzers.media.pictures import read_picture
from analyzers.media.skimming import skimmed_frames
from analyzers.media.video import video_frames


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
