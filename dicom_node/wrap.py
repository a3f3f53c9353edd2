"""Give plain pictures and videos a DICOM header, and pixel data when they are to be sent."""

import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import av
from av.video.stream import VideoStream
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid

from analyzers.errors import MediaError
from analyzers.media.pictures import read_picture
from analyzers.media.sources import PLAIN_KINDS, Source
from analyzers.media.video import open_video
from analyzers.models.pretrained import sha256_of
from reporting.context import derived_uid
from reporting.identity import ANONYMOUS, Patient

_LARGEST_FRAGMENT = 2**32 - 2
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
    """UIDs derive from content and identity, so the same files sent twice are the same study."""
    files = sorted(files, key=lambda path: natural_order(path.name))
    digests = [sha256_of(path) for path in files]
    study_uid = derived_uid("plain study", repr(study), *digests)
    sources = []
    for number, (path, digest) in enumerate(zip(files, digests, strict=True), start=1):
        kind = PLAIN_KINDS[path.suffix.lower()]
        header = _study_header(study, study_uid)
        header.SOPClassUID = uid.VideoEndoscopicImageStorage if kind == "video" else uid.VLEndoscopicImageStorage
        header.SOPInstanceUID = derived_uid(study_uid, str(number), digest)
        header.SeriesInstanceUID = derived_uid(study_uid, kind)
        header.SeriesNumber, header.InstanceNumber = 1 + (kind == "video"), number
        # A file that cannot be opened stays in its study, whose analysis then names it.
        with suppress(MediaError, OSError, Image.DecompressionBombError):
            (_describe_video if kind == "video" else _describe_picture)(path, header)
        sources.append(Source(path, header, kind))
    return sources


def write_dicom(source: Source, target: Path) -> None:
    header = deepcopy(source.header)
    if source.kind == "picture":
        header.PixelData = read_picture(source.path).tobytes()
        header.save_as(target, enforce_file_format=True)
        return
    video = source.path
    if not _describe_video(video, header):
        video = target.with_suffix(".mp4")
        _transcode(source.path, video)
        _describe_video(video, header)
    with target.open("wb") as file, video.open("rb") as stream:
        header.save_as(file, enforce_file_format=True)
        _append_fragments(file, stream, video.stat().st_size)


def natural_order(name: str) -> list[str]:
    """frame2 before frame10."""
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


def _describe_picture(path: Path, header: Dataset) -> None:
    with Image.open(path) as image:
        header.Columns, header.Rows = image.size
        header.PhotometricInterpretation = "RGB"
        header.LossyImageCompression = "01" if image.format == "JPEG" else ""


def _describe_video(path: Path, header: Dataset) -> bool:
    """Returns whether DICOM can carry the file as it is."""
    with path.open("rb") as file, open_video(file) as (container, stream):
        header.Columns, header.Rows = stream.width, stream.height
        header.NumberOfFrames = stream.frames or sum(packet.size > 0 for packet in container.demux(stream))
        header.FrameTime = f"{1000 / float(stream.guessed_rate or 25):.6g}"
        header.FrameIncrementPointer = "FrameTime"
        header.PhotometricInterpretation, header.LossyImageCompression = "YBR_PARTIAL_420", "01"
        syntax = (
            _syntax_of(stream, path.stat().st_size) if container.format.name.startswith(("mov", "mpegts")) else None
        )
    if syntax == uid.HEVCM10P51:
        header.BitsAllocated, header.BitsStored, header.HighBit = 16, 10, 9
    header.file_meta.TransferSyntaxUID = syntax or uid.MPEG4HP41
    return syntax is not None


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


def _transcode(source: Path, target: Path) -> None:
    with source.open("rb") as file, open_video(file) as (container, stream), av.open(target, "w") as output:
        encoder = output.add_stream("libx264", stream.guessed_rate or 25, {"crf": "17", "preset": "veryfast"})
        encoder.width, encoder.height, encoder.pix_fmt = stream.width // 2 * 2, stream.height // 2 * 2, "yuv420p"
        for number, frame in enumerate(container.decode(stream)):
            frame.pts, frame.time_base = number, 1 / Fraction(stream.guessed_rate or 25)
            output.mux(encoder.encode(frame))
        output.mux(encoder.encode(None))


def _append_fragments(file: BinaryIO, stream: BinaryIO, size: int) -> None:
    """By hand, as pydicom would hold the whole video in memory."""
    file.write(struct.pack("<HH2sHL", 0x7FE0, 0x0010, b"OB", 0, 0xFFFFFFFF) + struct.pack("<HHL", 0xFFFE, 0xE000, 0))
    for start in range(0, size, _LARGEST_FRAGMENT):
        length = min(_LARGEST_FRAGMENT, size - start)
        file.write(struct.pack("<HHL", 0xFFFE, 0xE000, length + length % 2))
        for offset in range(0, length, 2**20):
            file.write(stream.read(min(2**20, length - offset)))
    file.write(b"\0" * (size % 2) + struct.pack("<HHL", 0xFFFE, 0xE0DD, 0))
