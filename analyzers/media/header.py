"""Read DICOM headers as real equipment writes them. Light enough for the receiver."""

import math
import warnings
from pathlib import Path

from pydicom import Dataset, Sequence, config, dcmread
from pydicom.errors import BytesLengthException
from pydicom.multival import MultiValue

from analyzers.errors import MediaError, first_line
from analyzers.media.limits import check_dimensions

# pydicom quotes each invalid value in a warning, and that may be a name or a birth date.
config.settings.reading_validation_mode = config.IGNORE
warnings.filterwarnings("ignore", module="pydicom")


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def read_header(path: Path) -> Dataset:
    try:
        header = dcmread(path, stop_before_pixels=True, defer_size="4 MB")
    except Exception as error:  # A malformed header can make pydicom raise nearly anything.
        raise MediaError(f"its DICOM header is truncated or corrupt ({first_line(error)})") from error
    if not text_in(header.file_meta, "TransferSyntaxUID"):
        raise MediaError("its DICOM header has no Transfer Syntax UID")
    for keyword in ("SOPClassUID", "SOPInstanceUID", "StudyInstanceUID"):
        if not text_in(header, keyword):
            raise MediaError(f"its DICOM header has no {keyword}")
    return header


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
    check_dimensions(int(number_in(header, "Columns")), int(number_in(header, "Rows")), frame_count(header))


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
