"""Refuse sequences that are nested so deep that reading or copying them would overflow the stack."""

import io
from collections.abc import Sequence
from typing import BinaryIO

from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_sequence

from analyzers.errors import MediaError
from analyzers.media.limits import MAX_NESTING

TOO_DEEP = f"its sequences are nested past the limit of {MAX_NESTING} levels"


def check_nesting(header: Dataset, file: BinaryIO) -> None:
    """Refuse deep nesting without decoding the elements.

    `file` holds the values that were too large to be read with the header.
    """
    waiting = [(header, 0)]
    while waiting:
        dataset, depth = waiting.pop()
        if depth > MAX_NESTING:
            raise MediaError(TOO_DEEP)
        for element in dataset.values():
            if isinstance(element, RawDataElement):
                if element.VR in ("SQ", "UN", None):
                    waiting += [(item, depth + 1) for item in _items(element, file, MAX_NESTING - depth)]
            elif element.VR == "SQ":
                waiting += [(item, depth + 1) for item in element.value]


def is_overflow(error: BaseException) -> bool:
    """Whether the stack overflowed. pydicom turns some overflows into an OSError."""
    return isinstance(error, RecursionError) or isinstance(error.__context__, RecursionError)


def _items(element: RawDataElement, file: BinaryIO, levels_left: int) -> Sequence[Dataset]:
    """The items of a sequence with a stated length, which pydicom parses only on use.

    None if it has too few to be too deep.
    """
    item_tag = b"\xfe\xff\x00\xe0" if element.is_little_endian else b"\xff\xfe\xe0\x00"
    if element.value is not None:
        if element.value.count(item_tag) <= levels_left:
            return []
        file = io.BytesIO(element.value)
    start = file.seek(element.value_tell if element.value is None else 0)
    if not element.length or file.read(4) != item_tag:
        return []
    file.seek(start)
    try:
        return read_sequence(file, element.is_implicit_VR, element.is_little_endian, element.length, "latin_1")
    except Exception as error:  # A malformed sequence harms nobody: its readers take it as empty.
        if is_overflow(error):
            raise
        return []
