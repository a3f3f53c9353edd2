"""Check what a person types for a DICOM header."""

from dicom_node.errors import OperationError
from reporting.identity import Patient, clean_date


def stated_patient(patient_id: str, issuer: str, name: str, birth_date: str) -> Patient:
    return Patient(
        id=stated_text("the Patient ID", patient_id, 64),
        issuer=stated_text("the issuer", issuer, 64),
        name=stated_text("the name", name, 64),
        birth_date=stated_date("the birth date", birth_date),
    )


def stated_text(what: str, text: str, longest: int) -> str:
    if len(text) > longest or "\\" in text or not text.isprintable():
        raise OperationError(f"{what} takes at most {longest} printable characters, and no backslash")
    return text.strip()


def stated_date(what: str, text: str) -> str:
    if text and not clean_date(text):
        raise OperationError(f"{what} {text} is not a date in the form YYYY-MM-DD")
    return clean_date(text)
