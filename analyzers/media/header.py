"""Read DICOM headers as real equipment writes them. Light enough for the receiver."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from pydicom import Dataset, FileDataset, FileMetaDataset, Sequence, config, uid
from pydicom.errors import BytesLengthException
from pydicom.filereader import read_dataset, read_preamble
from pydicom.multival import MultiValue

from analyzers.errors import MediaError, first_line
from analyzers.media.inflating import Inflated
from analyzers.media.limits import MAX_INFLATED_BYTES, MAX_INFLATED_HEADER_BYTES, check_dimensions
from analyzers.media.nesting import TOO_DEEP, check_nesting, is_overflow

# pydicom quotes each invalid value in a warning, and that may be a name or a birth date.
config.settings.reading_validation_mode = config.IGNORE
warnings.filterwarnings("ignore", module="pydicom")

PARTLY_READ = "it was made from a file that could not be read in full: "
"""The words that open the Derivation Description of a partly read object, so that the node's result says so too."""
_PIXEL_TAGS = (0x7FE00008, 0x7FE00009, 0x7FE00010)
_DEFERRED_BYTES = 4_000_000


@dataclass(frozen=True)
class OpenDicom:
    header: Dataset
    """The header. Its Transfer Syntax UID is the one that the data set is really in."""
    data_set: BinaryIO
    """The data set, inflated, and at the Pixel Data's tag."""
    start: int
    """The offset of the data set."""


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return _starts_as_dicom(file.read(132))


def read_header(path: Path) -> Dataset:
    with open_dicom(path) as dicom:
        check_identified(dicom.header)
        return dicom.header


def check_identified(header: Dataset) -> None:
    for keyword in ("SOPClassUID", "SOPInstanceUID", "StudyInstanceUID"):
        if not text_in(header, keyword):
            raise MediaError(f"its DICOM header has no {keyword}")
    if "\\" in text_in(header, "StudyInstanceUID"):
        raise MediaError("its DICOM header has more than one StudyInstanceUID")


@contextmanager
def open_dicom(path: Path) -> Iterator[OpenDicom]:
    with _as_corrupt_header():
        file = path.open("rb")
    with file:
        with _as_corrupt_header():
            dicom = _read_to_pixels(file, path)
        yield dicom


def is_deflated(header: Dataset) -> bool:
    return text_in(header.file_meta, "TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian


def _starts_as_dicom(head: bytes) -> bool:
    """Whether these are the first bytes of DICOM. Without a preamble, a file starts with a low element of group 2 or 8,
    the latter in either byte order.
    """
    is_little_endian = head[:2] in (b"\2\0", b"\x08\0") and head[3:4] == b"\0"
    return head[128:] == b"DICM" or is_little_endian or head[:3] == b"\0\x08\0"


def _read_to_pixels(file: BinaryIO, path: Path) -> OpenDicom:
    """The steps of `dcmread`, which has no limit on what it inflates and does not say which encoding it found."""
    if not _starts_as_dicom(file.read(132)):
        raise MediaError("it is not DICOM")
    file.seek(0)
    preamble = read_preamble(file, force=True)
    meta = FileMetaDataset(read_dataset(file, False, True, stop_when=lambda tag, *_: tag >> 16 != 2))
    label, inflated = text_in(meta, "TransferSyntaxUID"), None
    if label == uid.DeflatedExplicitVRLittleEndian:
        inflated = Inflated(file, MAX_INFLATED_HEADER_BYTES)
        file = cast(BinaryIO, io.BufferedReader(inflated, 2**18))
    else:  # Some archives keep the C-STORE command in front of the data set.
        read_dataset(file, True, True, stop_when=lambda tag, *_: tag >> 16 != 0)
    start, first = file.tell(), file.read(6)
    is_implicit = not (first[4:].isalpha() and first[4:].isupper())
    is_little = label != uid.ExplicitVRBigEndian if label else is_implicit or first[0] != 0
    if is_little and label in ("", uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian):
        meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian
    elif not label:
        meta.TransferSyntaxUID = uid.ExplicitVRBigEndian
    file.seek(start)
    deferred = None if inflated else _DEFERRED_BYTES
    dataset = read_dataset(file, is_implicit, is_little, None, lambda tag, *_: int(tag) in _PIXEL_TAGS, deferred)
    end = file.tell()
    check_nesting(dataset, file)
    file.seek(end)
    if inflated:
        inflated.limit = MAX_INFLATED_BYTES
    header = FileDataset(str(path), dataset, preamble, meta, is_implicit, is_little)
    header.set_original_encoding(is_implicit, is_little, dataset.original_character_set)
    return OpenDicom(header, file, start)


@contextmanager
def _as_corrupt_header() -> Iterator[None]:
    try:
        yield
    except MediaError:
        raise
    except Exception as error:  # A malformed header can make pydicom raise nearly anything.
        if is_overflow(error):
            raise MediaError(TOO_DEEP) from None
        raise MediaError(f"its DICOM header is truncated or corrupt ({first_line(error)})") from error


def text_in(header: Dataset, keyword: str) -> str:
    """An attribute as it was written, or "" if it is missing or malformed."""
    try:
        value = header.get(keyword)
    except (BytesLengthException, NotImplementedError, OverflowError, TypeError, ValueError):
        return ""
    parts = value if isinstance(value, MultiValue) else [value]
    return "\\".join(str(part) for part in parts if part is not None).strip(" \0")


def number_in(header: Dataset, keyword: str) -> float:
    """A positive number, or 0 if there is none."""
    try:
        number = float(text_in(header, keyword))
    except ValueError:
        return 0
    return number if 0 < number < math.inf else 0


def check_header_dimensions(header: Dataset) -> None:
    columns, rows, frames = int(number_in(header, "Columns")), int(number_in(header, "Rows")), frame_count(header)
    check_dimensions(columns, rows, frames)
    if is_deflated(header):
        bits = number_in(header, "SamplesPerPixel") * number_in(header, "BitsAllocated")
        if columns * rows * frames * bits / 8 > MAX_INFLATED_BYTES:
            raise MediaError(f"it inflates past the limit of {MAX_INFLATED_BYTES / 1e6:,.0f} MB")


def frame_count(header: Dataset) -> int:
    return int(number_in(header, "NumberOfFrames")) or 1


def items_in(header: Dataset, keyword: str) -> list[Dataset]:
    try:
        value = header.get(keyword)
    except (BytesLengthException, EOFError, NotImplementedError, OSError, TypeError, ValueError):
        return []
    return list(value) if isinstance(value, Sequence) else []


def descriptions(header: Dataset) -> list[str]:
    """Every text that may say what was examined."""
    texts = ("StudyDescription", "SeriesDescription", "RequestedProcedureDescription", "BodyPartExamined")
    coded = (
        item for keyword in ("ProcedureCodeSequence", "AnatomicRegionSequence") for item in items_in(header, keyword)
    )
    return [text_in(header, keyword) for keyword in texts] + [text_in(item, "CodeMeaning") for item in coded]


def is_synthetic(header: Dataset) -> bool:
    return text_in(header, "SyntheticData") == "YES"
