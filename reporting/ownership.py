"""Whether a finished document is that of a report: the same version, patient and study."""

import io

from pydicom import dcmread

from analyzers.media.header import text_in
from reporting.context import Report, derived_uid, without_control_characters
from reporting.identity import Patient
from reporting.kinds import ObjectKind
from reporting.oru import identifying_parts
from reporting.oru_settings import OruSettings
from reporting.page import ownership_mark


def is_dicom_of(report: Report, kind: ObjectKind, content: bytes) -> bool:
    try:
        document = dcmread(io.BytesIO(content))
        patient, uids = Patient.of(document), (document.SOPInstanceUID, text_in(document, "StudyInstanceUID"))
    except Exception:  # A damaged file can make pydicom raise nearly anything.
        return False
    own_uid = report.uid if kind == "sr" else derived_uid(report.uid, kind)
    expected = report.context.patient
    return (
        uids == (own_uid, _as_written(report.context.study_instance_uid))
        and _as_written(patient.id) == _as_written(expected.id)
        and _as_written(patient.issuer) == _as_written(expected.issuer)
        and patient.birth_date == expected.birth_date
        and _letters(patient.name) == _letters(expected.name)
        and (kind != "pdf" or is_pdf_of(report, document.get("EncapsulatedDocument") or b""))
    )


def is_pdf_of(report: Report, content: bytes) -> bool:
    return ownership_mark(report).encode() in content


def is_oru_of(report: Report, settings: OruSettings, destination: str, content: bytes) -> bool:
    message = content.decode(settings.character_set, errors="replace")
    return all(part in message for part in identifying_parts(report, destination))


def _as_written(text: str) -> str:
    """The text as DICOM gives it back. DICOM takes a backslash to part two values, and drops the spaces around each."""
    return "\\".join(part.strip() for part in without_control_characters(text).split("\\"))


def _letters(name: str) -> list[str]:
    """The name's letters and digits. Writing a name may change its padding and its empty components."""
    return [letter for letter in name if letter.isalnum()]
