"""What a report copies from a study's headers, cleaned so that a sloppy source still gives a valid report."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydicom import Dataset
from pydicom.uid import UID, generate_uid

from analyzers.findings import Finding, StudyFindings, Value
from analyzers.media.header import frame_count, items_in, number_in, text_in
from reporting.identity import Patient, clean_date

PRODUCT = "endonode"


@dataclass(frozen=True)
class Image:
    sop_class_uid: str
    sop_instance_uid: str
    series_instance_uid: str
    rows: int
    columns: int
    frames: int

    @classmethod
    def of(cls, header: Dataset) -> "Image":
        instance = text_in(header, "SOPInstanceUID")
        return cls(
            text_in(header, "SOPClassUID"),
            instance,
            text_in(header, "SeriesInstanceUID") or derived_uid("missing series", instance),
            int(number_in(header, "Rows")),
            int(number_in(header, "Columns")),
            frame_count(header),
        )


@dataclass(frozen=True)
class Context:
    patient: Patient
    study_instance_uid: str
    date: str
    time: str
    utc_offset: str
    study_id: str
    description: str
    accession_number: str
    accession_issuer: str
    admission_id: str
    placer_number: str
    filler_number: str
    referring_physician: str
    procedure: tuple[str, str, str] | None
    """Code, scheme and meaning."""
    images: list[Image]

    @classmethod
    def of(cls, headers: Sequence[Dataset], patient: Patient, findings: StudyFindings) -> "Context":
        def first(keyword: str, clean: Callable[[str], str] = str, among: Sequence[Dataset] = headers) -> str:
            return next((text for header in among if (text := clean(text_in(header, keyword)))), "")

        def items(keyword: str) -> list[Dataset]:
            return [item for header in headers for item in items_in(header, keyword)]

        # A capsule study can have 50,000 objects. A report lists those that it rests on, or else one to place it.
        uids = {evidence.sop_instance_uid for finding in findings.findings for evidence in finding.evidence}
        cited = {uid: header for header in headers if (uid := text_in(header, "SOPInstanceUID")) in uids}
        procedure = [
            first(keyword, among=items("ProcedureCodeSequence")[:1])
            for keyword in ("CodeValue", "CodingSchemeDesignator", "CodeMeaning")
        ]
        return cls(
            patient=patient,
            study_instance_uid=first("StudyInstanceUID"),
            date=first("StudyDate", clean_date),
            time=first("StudyTime", _clean_time),
            utc_offset=first(
                "TimezoneOffsetFromUTC", lambda text: text * bool(re.fullmatch(r"[+-][01]\d[0-5]\d", text))
            ),
            study_id=first("StudyID")[:16],
            description=first("StudyDescription")[:64],
            accession_number=first("AccessionNumber"),
            accession_issuer=first("LocalNamespaceEntityID", among=items("IssuerOfAccessionNumberSequence")),
            admission_id=first("AdmissionID"),
            placer_number=first("PlacerOrderNumberImagingServiceRequest"),
            filler_number=first("FillerOrderNumberImagingServiceRequest"),
            referring_physician=first("ReferringPhysicianName"),
            procedure=(procedure[0], procedure[1], procedure[2]) if all(procedure) else None,
            images=[Image.of(header) for header in cited.values() or headers[:1]],
        )


@dataclass(frozen=True)
class Decision:
    outcome: Literal["accepted", "corrected", "rejected"] = "accepted"
    value: Value | None = None
    """Of a correction. None says that it cannot be assessed."""


@dataclass(frozen=True)
class Signature:
    user: str
    name: str
    organization: str
    model_findings: list[Finding]
    """The models' own answers, which stay on record."""
    decisions: list[Decision]
    """One for each of them."""
    comment: str = ""
    is_amendment: bool = False


@dataclass(frozen=True)
class Report:
    """One version of a study's result. The same report always gives the same bytes, so a resend is identical."""

    findings: StudyFindings
    context: Context
    uid: str
    issued: datetime
    version: int = 1
    replaces: Sequence[str] = ()
    """SOP Instance UIDs of the earlier versions."""
    withdrawal: str | None = None
    """Why the earlier versions are withdrawn, if that is this report's only message."""
    signature: Signature | None = None

    @property
    def state(self) -> str:
        return "withdrawn" if self.withdrawal is not None else "final" if self.signature else "preliminary"

    @property
    def issued_at_site(self) -> datetime:
        """In the time zone that the study's other times are in."""
        offset = self.context.utc_offset
        return self.issued.astimezone(datetime.strptime(offset, "%z").tzinfo) if offset else self.issued

    @property
    def standing_findings(self) -> list[Finding]:
        return self.findings.findings if self.withdrawal is None else []


def is_own_output(header: Dataset) -> bool:
    return text_in(header, "Manufacturer") == text_in(header, "ManufacturerModelName") == PRODUCT


def derived_uid(*parts: str) -> UID:
    return generate_uid(entropy_srcs=[PRODUCT, *(f"{part}\n" for part in parts)])


def without_control_characters(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def _clean_time(text: str) -> str:
    match = re.fullmatch(r"([01]\d|2[0-3]):?([0-5]\d)?:?([0-5]\d)?(\.\d+)?", text, re.ASCII)
    return "".join(part or "" for part in match.groups()[:3]) if match else ""
