"""Whose study it is. Identity is copied, never made up, and any doubt holds the result."""

import re
from collections.abc import Iterable
from datetime import datetime

from pydantic import BaseModel
from pydicom import Dataset

from analyzers.errors import EndonodeError
from analyzers.media.character_sets import is_legible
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

    def has_id_of(self, other: "Patient") -> bool:
        """Whether both have one ID. An empty issuer contradicts nothing."""
        return self.id == other.id and len({self.issuer, other.issuer} - {""}) < 2

    def contradicts(self, other: "Patient", field: str) -> bool:
        """Whether the two differ in this field. Text that is empty or illegible contradicts nothing."""
        texts = {getattr(patient, field).casefold().rstrip("^= ") for patient in (self, other)} - {""}
        return len(texts) > 1 and all(map(is_legible, texts))

    def may_be(self, stated: "Patient") -> bool:
        """Whether an object that makes this claim can show the stated patient.

        Under the same ID, a name or a birth date may be mistyped, but not both. Without an ID, nothing may differ.
        """
        name, birth_date, sex = (self.contradicts(stated, field) for field in ("name", "birth_date", "sex"))
        if self.id and is_legible(self.id):
            return self.id == stated.id and not self.contradicts(stated, "issuer") and not (name and birth_date)
        return not (name or birth_date or sex)

    def __str__(self) -> str:
        born = self.birth_date and f"born {self.birth_date[:4]}-{self.birth_date[4:6]}-{self.birth_date[6:]}"
        parts = [
            f"Patient ID {self.id}" + (f" of {self.issuer}" if self.issuer else ""),
            self.name or "no name",
            born or "no birth date",
            self.sex and f"sex {self.sex}",
        ]
        return ", ".join(filter(None, parts))


_MUST_AGREE = {"id": "Patient ID", "issuer": "the issuer of the Patient ID", "name": "name", "birth_date": "birth date"}


def agreed_patient(claims: Iterable[Patient]) -> Patient:
    """The one patient that all objects name. An empty name, birth date or issuer contradicts nothing."""
    patients = list(dict.fromkeys(claims))
    if not all(patient.id for patient in patients):
        raise IdentityError("an object has no Patient ID")
    if not all(is_legible(patient.id + patient.issuer + patient.name) for patient in patients):
        raise IdentityError("a name or ID is not valid in the object's character set, or the object declares none")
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
"""The start of the Patient ID of plain files for which nobody gave one."""


def is_anonymous(patient_id: str) -> bool:
    return patient_id.startswith(ANONYMOUS)


def clean_date(text: str) -> str:
    """The date as YYYYMMDD, or "" for anything that is not plainly a date with its year first."""
    if not (match := re.fullmatch(r"([12]\d{3})[-./]?(\d\d)[-./]?(\d\d)", text, re.ASCII)):
        return ""
    try:
        return f"{datetime(int(match[1]), int(match[2]), int(match[3])):%Y%m%d}"
    except ValueError:
        return ""
