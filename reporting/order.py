"""The order and the visit that a study belongs to. An EHR may file a result by these rather than by its patient."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta

from pydantic import BaseModel
from pydicom import Dataset

from analyzers.media.character_sets import is_legible
from analyzers.media.header import items_in, text_in
from reporting.identity import IdentityError, clean_date

NUMBERS = {
    "accession_number": "accession number",
    "admission_id": "Admission ID",
    "placer_number": "placer order number",
    "filler_number": "filler order number",
}
_LONGEST_VISIT = timedelta(hours=12)
"""The longest time between the objects of one visit.

Some devices date each object anew, so a study that runs past midnight has two dates.
"""


class Order(BaseModel, frozen=True):
    accession_number: str = ""
    accession_issuer: str = ""
    admission_id: str = ""
    placer_number: str = ""
    filler_number: str = ""
    referring_physician: str = ""
    study_id: str = ""
    description: str = ""
    procedure: tuple[str, str, str] | None = None
    """The procedure's code, scheme and meaning."""
    date: str = ""
    time: str = ""

    @classmethod
    def of(cls, header: Dataset) -> "Order":
        issuer = next(iter(items_in(header, "IssuerOfAccessionNumberSequence")), Dataset())
        coded = next(iter(items_in(header, "ProcedureCodeSequence")), Dataset())
        code, scheme, meaning = (_if_legible(coded, k) for k in ("CodeValue", "CodingSchemeDesignator", "CodeMeaning"))
        return cls(
            accession_number=text_in(header, "AccessionNumber"),
            accession_issuer=_if_legible(issuer, "LocalNamespaceEntityID"),
            admission_id=text_in(header, "AdmissionID"),
            placer_number=text_in(header, "PlacerOrderNumberImagingServiceRequest"),
            filler_number=text_in(header, "FillerOrderNumberImagingServiceRequest"),
            referring_physician=_if_legible(header, "ReferringPhysicianName"),
            study_id=_if_legible(header, "StudyID")[:16],
            description=_if_legible(header, "StudyDescription")[:64],
            procedure=(code, scheme, meaning) if code and scheme and meaning else None,
            date=clean_date(text_in(header, "StudyDate")),
            time=_clean_time(text_in(header, "StudyTime")),
        )

    @property
    def numbers(self) -> set[tuple[str, str]]:
        return {(field, number) for field in NUMBERS if (number := getattr(self, field))}

    @property
    def start(self) -> datetime | None:
        """The start of the study, which is taken to be noon if the time is unknown."""
        return datetime.strptime(self.date + (self.time or "12").ljust(6, "0"), "%Y%m%d%H%M%S") if self.date else None

    def differences(self, other: "Order") -> list[str]:
        """What shows these to be two visits. An empty field contradicts nothing."""
        found = [
            label for field, label in NUMBERS.items() if len({getattr(self, field), getattr(other, field)} - {""}) > 1
        ]
        if self.date != other.date and (ours := self.start) and (theirs := other.start):
            is_one_night = self.time and other.time and abs(ours - theirs) <= _LONGEST_VISIT
            found += [] if is_one_night else ["study date"]
        return found

    def completed_by(self, other: "Order") -> "Order":
        known = self.model_dump(exclude_defaults=True)
        if self.date and self.date != other.date:
            known["time"] = self.time
        return other.model_copy(update=known)

    def __str__(self) -> str:
        labels = NUMBERS | {"referring_physician": "referrer", "date": "study date"}
        parts = [f"{label} {text}" for field, label in labels.items() if (text := getattr(self, field))]
        return ", ".join(parts if self.numbers else ["no order number", *parts])


def agreed_order(claims: Iterable[Order]) -> Order:
    """The one order that all objects name, with each field from the first object that has it."""
    agreed = Order()
    for claim in dict.fromkeys(claims):
        if disputed := agreed.differences(claim):
            raise IdentityError(f"the objects disagree on {' and '.join(disputed)}")
        agreed = agreed.completed_by(claim)
    if not all(is_legible(number) for _, number in agreed.numbers):
        raise IdentityError("an order number is not valid in the object's character set, or the object declares none")
    return agreed


def _if_legible(header: Dataset, keyword: str) -> str:
    text = text_in(header, keyword)
    return text if is_legible(text) else ""


def _clean_time(text: str) -> str:
    match = re.fullmatch(r"([01]\d|2[0-3]):?([0-5]\d)?:?([0-5]\d)?(\.\d+)?", text, re.ASCII)
    return "".join(part or "" for part in match.groups()[:3]) if match else ""
