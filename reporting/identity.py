"""Whose study it is. Identity is copied, never made up, and any doubt holds the result."""

import re
from collections.abc import Iterable
from datetime import datetime

from pydantic import BaseModel
from pydicom import Dataset

from analyzers.errors import EndonodeError
from analyzers.media.header import text_in


class IdentityError(EndonodeError):
    """The message names attributes and never their values, so that it may be logged."""


class Patient(BaseModel, frozen=True):
    id: str = ""
    issuer: str = ""
    name: str = ""
    birth_date: str = ""
    sex: str = ""

    @classmethod
    def of(cls, header: Dataset, default_issuer: str = "") -> "Patient":
        name = "=".join(group.rstrip("^ ") for group in text_in(header, "PatientName").split("=")).rstrip("=")
        sex = text_in(header, "PatientSex").upper()
        return cls(
            id=text_in(header, "PatientID"),
            issuer=text_in(header, "IssuerOfPatientID") or default_issuer,
            name=name,
            birth_date=clean_date(text_in(header, "PatientBirthDate")),
            sex=sex[0] if sex in {"M", "F", "O", "MALE", "FEMALE", "OTHER"} else "",
        )


_MUST_AGREE = {"id": "Patient ID", "issuer": "the issuer of the Patient ID", "name": "name", "birth_date": "birth date"}


def agreed_patient(claims: Iterable[Patient]) -> Patient:
    """The one patient that all objects name. An empty name, birth date or issuer contradicts nothing."""
    patients = list(claims)
    if not all(patient.id for patient in patients):
        raise IdentityError("an object has no Patient ID")
    if any("\ufffd" in patient.id + patient.name for patient in patients):
        raise IdentityError("a patient's name or ID is not valid in the object's character set")
    stated = {
        field: [text for patient in patients if (text := getattr(patient, field))] for field in Patient.model_fields
    }
    disputed = [
        label
        for field, label in _MUST_AGREE.items()
        if len({text.casefold() if field == "name" else text for text in stated[field]}) > 1
    ]
    if disputed:
        raise IdentityError(f"the objects disagree on {' and '.join(disputed)}")
    if len(set(stated["sex"])) > 1:
        stated["sex"] = []
    return Patient(**{field: texts[0] for field, texts in stated.items() if texts})


ANONYMOUS = "ANONYMOUS-"
"""Begins the Patient ID of plain files for which nobody gave one."""


def is_anonymous(patient_id: str) -> bool:
    return patient_id.startswith(ANONYMOUS)


def clean_date(text: str) -> str:
    """YYYYMMDD, or "" for anything that is not plainly a date with its year first."""
    if not (match := re.fullmatch(r"([12]\d{3})[-./]?(\d\d)[-./]?(\d\d)", text, re.ASCII)):
        return ""
    try:
        return f"{datetime(int(match[1]), int(match[2]), int(match[3])):%Y%m%d}"
    except ValueError:
        return ""
