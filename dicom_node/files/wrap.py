"""Give plain pictures and videos a DICOM header, and pixel data when they are to be sent."""

import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from av.video.stream import VideoStream
from pydicom import Dataset, FileMetaDataset, uid

from analyzers.errors import MediaError
from analyzers.media.completeness import container_of
from analyzers.media.header import PARTLY_READ
from analyzers.media.kinds import plain_kind
from analyzers.media.pictures import pages_of, read_stored
from analyzers.media.sources import Source, parts_of
from analyzers.media.video import open_video
from analyzers.models.pretrained import sha256_of
from dicom_node.files.transcoding import transcode
from reporting.context import derived_uid
from reporting.identity import ANONYMOUS, Patient

_LARGEST_FRAGMENT, _LONGEST_SIDE = 2**32 - 2, 2**16 - 1
_EMPTY_IF_UNKNOWN = (
    "StudyTime",
    "StudyID",
    "ReferringPhysicianName",
    "Manufacturer",
    "PatientOrientation",
    "Laterality",
)


@dataclass(frozen=True)
class PlainStudy:
    """What only the user can say about plain files."""

    patient: Patient = field(default_factory=Patient)
    accession_number: str = ""
    date: str = ""
    description: str = ""


def plain_sources(files: Sequence[Path], study: PlainStudy) -> list[Source]:
    """The files as one study.

    UIDs derive from content and identity, so the same files sent twice are the same study.
    """
    files = sorted(files, key=lambda path: natural_order(path.name))
    digests = [sha256_of(path) for path in files]
    study_uid = derived_uid("plain study", repr(study), *digests)
    sources: list[Source] = []
    for number, (path, digest) in enumerate(zip(files, digests, strict=True), start=1):
        kind = plain_kind(path)
        for page in parts_of(path, kind):
            header = _study_header(study, study_uid)
            header.SOPClassUID = uid.VideoEndoscopicImageStorage if kind == "video" else uid.VLEndoscopicImageStorage
            later_page = [str(page.index)] if page and page.index else []
            header.SOPInstanceUID = derived_uid(study_uid, str(number), digest, *later_page)
            header.SeriesInstanceUID = derived_uid(study_uid, kind)
            header.SeriesNumber, header.InstanceNumber = 1 + (kind == "video"), len(sources) + 1
            if page:
                header.Columns, header.Rows = page.size
                header.PhotometricInterpretation, header.LossyImageCompression = "RGB", "01" if page.is_lossy else ""
            elif kind == "video":
                # A file that cannot be opened stays in its study, whose analysis then names it.
                with suppress(MediaError, OSError):
                    _describe_video(path, header)
            sources.append(Source(path, header, kind, page))
    return sources


def write_dicom(source: Source, target: Path) -> str:
    """Write the source as DICOM, and return what was wrong if only a part could be read. The object says so too."""
    header = deepcopy(source.header)
    if source.kind == "picture":
        # DICOM has no word for a picture's orientation, so it is stored upright.
        page = source.page or pages_of(source.path)[0]
        picture = page.display.turned(read_stored(source.path, page.index))
        header.Rows, header.Columns, header.PixelData = *picture.shape[:2], picture.tobytes()
        if max(picture.shape) > _LONGEST_SIDE:
            raise MediaError(f"it has a side past DICOM's limit of {_LONGEST_SIDE:,} pixels")
        header.save_as(target, enforce_file_format=True)
        return ""
    fits, lack = _describe_video(video := source.path, header)
    if not fits:
        lack = transcode(source.path, video := target.with_suffix(".mp4"))
        _describe_video(video, header)
    if lack:
        header.DerivationDescription = PARTLY_READ + lack
    with target.open("wb") as file, video.open("rb") as stream:
        header.save_as(file, enforce_file_format=True)
        _append_fragments(file, stream, video.stat().st_size)
    return lack


def write_stand_in(sibling: Source, sop_instance_uid: str, reason: str, target: Path) -> None:
    """Write an object without pixels, in place of a plain file that could not be read, so that the result says so."""
    header = deepcopy(sibling.header)
    for keyword in ("NumberOfFrames", "FrameTime", "FrameIncrementPointer"):
        header.pop(keyword, None)
    header.file_meta.TransferSyntaxUID, header.PhotometricInterpretation = uid.ExplicitVRLittleEndian, "RGB"
    header.SOPClassUID, header.SOPInstanceUID = uid.VLEndoscopicImageStorage, sop_instance_uid
    header.SeriesInstanceUID, header.SeriesNumber = derived_uid(header.StudyInstanceUID, "picture"), 1
    header.DerivationDescription = PARTLY_READ + reason
    header.save_as(target, enforce_file_format=True)


def natural_order(name: str) -> list[str]:
    """A sort key that puts frame2 before frame10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name.lower())]


def _study_header(study: PlainStudy, study_uid: str) -> Dataset:
    header, patient = Dataset(), study.patient
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    header.SpecificCharacterSet = "ISO_IR 192"
    header.PatientID = patient.id or ANONYMOUS + study_uid[-10:]
    header.PatientName = patient.name or ("" if patient.id else "ANONYMOUS^ANONYMOUS")
    header.PatientBirthDate, header.PatientSex, header.IssuerOfPatientID = (
        patient.birth_date,
        patient.sex,
        patient.issuer,
    )
    header.StudyInstanceUID, header.StudyDate, header.StudyDescription = study_uid, study.date, study.description
    header.AccessionNumber = study.accession_number
    for keyword in _EMPTY_IF_UNKNOWN:
        setattr(header, keyword, "")
    header.Modality, header.ImageType, header.AcquisitionContextSequence = "ES", ["DERIVED", "SECONDARY"], []
    region = Dataset()
    region.CodeValue, region.CodingSchemeDesignator, region.CodeMeaning = "122865005", "SCT", "Gastrointestinal tract"
    header.AnatomicRegionSequence = [region]
    header.SamplesPerPixel, header.PlanarConfiguration, header.PixelRepresentation = 3, 0, 0
    header.BitsAllocated, header.BitsStored, header.HighBit = 8, 8, 7
    return header


def _describe_video(path: Path, header: Dataset) -> tuple[bool, str]:
    """Fill in the header, and return whether DICOM can carry the file as it is, and what is plainly wrong with it."""
    with path.open("rb") as file, open_video(file) as video:
        stream, container = video.stream, container_of(video.stream)
        header.Columns, header.Rows = stream.width, stream.height
        indexed = video.extent.packets if container == "mov" else 0
        header.NumberOfFrames = indexed or sum(packet.size > 0 for packet in video.container.demux(stream))
        header.FrameTime = f"{1000 / float(stream.guessed_rate or 25):.6g}"
        header.FrameIncrementPointer = "FrameTime"
        header.PhotometricInterpretation, header.LossyImageCompression = "YBR_PARTIAL_420", "01"
        syntax = _syntax_of(stream, path.stat().st_size) if container in ("mov", "mpegts") else None
        lack = "the video is truncated" if video.extent.is_cut else ""
    if syntax == uid.HEVCM10P51:
        header.BitsAllocated, header.BitsStored, header.HighBit = 16, 10, 9
    header.file_meta.TransferSyntaxUID = syntax or uid.MPEG4HP41
    return syntax is not None, lack


def _syntax_of(stream: VideoStream, size: int) -> uid.UID | None:
    codec = stream.codec_context
    match codec.name, codec.pix_fmt:
        case "h264", "yuv420p" | "yuvj420p":
            if size > _LARGEST_FRAGMENT:
                return uid.MPEG4HP422DF
            return (
                uid.MPEG4HP41 if stream.width * stream.height * (stream.guessed_rate or 25) < 63e6 else uid.MPEG4HP422D
            )
        case "hevc", "yuv420p" | "yuvj420p":
            return uid.HEVCMP51
        case "hevc", "yuv420p10le":
            return uid.HEVCM10P51
    return None


def _append_fragments(file: BinaryIO, stream: BinaryIO, size: int) -> None:
    """Append the video by hand, as pydicom would hold the whole video in memory."""
    file.write(struct.pack("<HH2sHL", 0x7FE0, 0x0010, b"OB", 0, 0xFFFFFFFF) + struct.pack("<HHL", 0xFFFE, 0xE000, 0))
    for start in range(0, size, _LARGEST_FRAGMENT):
        length = min(_LARGEST_FRAGMENT, size - start)
        file.write(struct.pack("<HHL", 0xFFFE, 0xE000, length + length % 2))
        for offset in range(0, length, 2**20):
            file.write(stream.read(min(2**20, length - offset)))
    file.write(b"\0" * (size % 2) + struct.pack("<HHL", 0xFFFE, 0xE0DD, 0))
