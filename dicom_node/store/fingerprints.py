"""Tell whether an object has come before."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from analyzers.media.header import open_dicom, text_in
from reporting.identity import Patient


class Digests(NamedTuple):
    fingerprint: str
    """A hash of pixels, patient and order. A PACS that forwards a study back rewrites other attributes each time."""
    pixels: str


def digests_of(path: Path) -> Digests:
    digest = hashlib.sha256()
    with open_dicom(path) as dicom:
        while chunk := dicom.data_set.read(2**20):
            digest.update(chunk)
    pixels = digest.hexdigest()
    digest.update((Patient.of(dicom.header).model_dump_json() + text_in(dicom.header, "AccessionNumber")).encode())
    return Digests(digest.hexdigest(), pixels)
