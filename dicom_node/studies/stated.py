"""Check what a person types for a DICOM header."""

from pydicom.uid import UID

from analyzers.media.character_sets import check_character_set
from dicom_node.errors import OperationError
from reporting.identity import Patient, clean_date
from reporting.order import Order


def stated_patient(patient_id: str, issuer: str, name: str, birth_date: str, sex: str = "") -> Patient:
    if sex.upper() not in ("", "F", "M", "O"):
        raise OperationError(f"the sex {sex} is not F, M or O")
    return Patient(
        id=stated_text("the Patient ID", patient_id, 64),
        issuer=stated_text("the issuer", issuer, 64),
        name=stated_text("the name", name, 64),
        birth_date=stated_date("the birth date", birth_date),
        sex=sex.upper(),
    )


def stated_order(accession: str, admission_id: str, placer: str, filler: str, date: str, referrer: str = "") -> Order:
    return Order(
        accession_number=stated_text("the accession number", accession, 16),
        admission_id=stated_text("the Admission ID", admission_id, 64),
        placer_number=stated_text("the placer order number", placer, 64),
        filler_number=stated_text("the filler order number", filler, 64),
        referring_physician=stated_text("the referrer", referrer, 64),
        date=stated_date("the study date", date),
    )


def stated_character_set(name: str) -> str:
    try:
        return name and check_character_set(name)
    except ValueError as error:
        raise OperationError(str(error)) from error


def stated_uid(text: str) -> str:
    if text and not UID(text).is_valid:
        raise OperationError(f"{text} is not a UID")
    return text


def stated_text(what: str, text: str, longest: int) -> str:
    if len(text) > longest or "\\" in text or not text.isprintable():
        raise OperationError(f"{what} takes at most {longest} printable characters, and no backslash")
    return text.strip()


def stated_date(what: str, text: str) -> str:
    if text and not clean_date(text):
        raise OperationError(f"{what} {text} is not a date in the form YYYY-MM-DD")
    return clean_date(text)
