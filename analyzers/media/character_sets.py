"""Decode a header's text only by a character set that someone has stated.

pydicom reads undeclared bytes as Latin-1, which garbles a name without a trace. Here they become U+FFFD.
"""

import codecs
from contextlib import suppress

from pydicom import DataElement, Dataset, charset
from pydicom.multival import MultiValue

ILLEGIBLE = "\ufffd"
_NAMES = ("PatientName", "PatientID", "IssuerOfPatientID", "ReferringPhysicianName")

# pydicom 3.0 lacks Latin-9, and leaves the escape sequence of GB 2312 in the text.
charset.python_encoding.update({"ISO_IR 203": "iso8859_15", "ISO 2022 IR 203": "iso8859_15"})
charset.CODES_TO_ENCODINGS[b"\x1b-b"] = "iso8859_15"
charset.ENCODINGS_TO_CODES["iso8859_15"] = b"\x1b-b"
setattr(charset, "handled_encodings", tuple(set(charset.handled_encodings) - {"iso_ir_58"}))  # noqa: B010


def check_character_set(name: str) -> str:
    """Accept a value of Specific Character Set, or the name of an encoding such as windows-1252."""
    if not _encodings(name):
        raise ValueError(f"{name!r} is not a character set such as 'ISO_IR 100', 'ISO_IR 192' or 'windows-1252'")
    return name


def use_character_set(header: Dataset, stated: str = "") -> Dataset:
    """Set how the header's text is decoded.

    Call this before any text is read. `stated` counts where the header names no character set that fits it.
    """
    declared = header.get("SpecificCharacterSet") or ""
    encodings = _encodings("\\".join(declared) if isinstance(declared, MultiValue) else str(declared))
    if encodings == ["latin_1"] and _has_utf_8_names(header):
        encodings = []
    _decode_by(header, encodings or _encodings(stated) or ["ascii"])
    return header


def is_legible(text: str) -> bool:
    """Whether the text was decoded without loss.

    An escape or a C1 control is what remains of bytes that were written in another character set.
    """
    return not any(letter in (ILLEGIBLE, "\x1b") or "\x80" <= letter <= "\x9f" for letter in text)


def _encodings(name: str) -> list[str]:
    """The Python encodings, of which there are none for the default repertoire and for a name that is unknown."""
    found = [_encoding(term.strip()) for term in name.split("\\")]
    return [] if not all(found) or set(found) == {"ascii"} else found


def _encoding(term: str) -> str:
    by_letters = {_letters(known): encoding for known, encoding in charset.python_encoding.items()}
    if encoding := by_letters.get(_letters(term)):
        return "ascii" if encoding == charset.default_encoding else encoding
    with suppress(LookupError, ValueError):
        if "A^B".encode(term) == b"A^B":
            return codecs.lookup(term).name
    return ""


def _letters(term: str) -> str:
    """The term without its punctuation. Devices also write ISO IR 100 and iso-ir-100."""
    return "".join(filter(str.isalnum, term.upper()))


def _has_utf_8_names(header: Dataset) -> bool:
    """Whether a name is valid UTF-8.

    No name in Latin-1 is also valid UTF-8, so a header that has one is mislabelled.
    """
    for keyword in _NAMES:
        written = getattr(header.get_item(keyword, keep_deferred=True), "value", None)
        if isinstance(written, bytes) and not written.isascii() and ILLEGIBLE not in written.decode(errors="replace"):
            return True
    return False


def _decode_by(dataset: Dataset, encodings: list[str]) -> None:
    is_implicit, is_little_endian = dataset.original_encoding
    dataset.set_original_encoding(is_implicit, is_little_endian, encodings)
    for element in dataset.values():
        # Sequences of undefined length were parsed with the header, and their items took its first guess.
        if isinstance(element, DataElement) and element.VR == "SQ":
            for item in element.value:
                if "SpecificCharacterSet" not in item:
                    _decode_by(item, encodings)
