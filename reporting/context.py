"""What a report copies from a study's headers, cleaned so that a sloppy source still gives a valid report."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from pydicom import Dataset
from pydicom.uid import UID, generate_uid

from analyzers.derivation import Decision
from analyzers.findings import Finding, StudyFindings
from analyzers.media.header import frame_count, number_in, text_in
from reporting.identity import Patient
from reporting.order import Order, agreed_order

PRODUCT = "endonode"
LONGEST_UID = 64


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

    @property
    def can_be_cited(self) -> bool:
        """Whether its UIDs are fit for a report.

        An archive may refuse a whole report for one UID that is too long, or that is two UIDs.
        """
        uids = self.sop_instance_uid, self.series_instance_uid
        return all(len(uid) <= LONGEST_UID and "\\" not in uid for uid in uids)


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
    """The procedure's code, scheme and meaning."""
    images: list[Image]

    @classmethod
    def of(
        cls, headers: Sequence[Dataset], patient: Patient, findings: StudyFindings, order: Order | None = None
    ) -> "Context":
        """The context of these objects. Without an `order`, the headers must agree on one."""
        order = order or agreed_order(map(Order.of, headers))
        offsets = (text_in(header, "TimezoneOffsetFromUTC") for header in headers)
        stated_offset = next((text for text in offsets if re.fullmatch(r"[+-][01]\d[0-5]\d", text, re.ASCII)), "")
        return cls(
            patient=patient,
            study_instance_uid=findings.study_instance_uid,
            utc_offset=stated_offset or local_offset(order),
            images=_images(headers, findings),
            **dict(order),
        )

    @property
    def order(self) -> Order:
        return Order(**{field: getattr(self, field) for field in Order.model_fields})


def local_offset(order: Order) -> str:
    """The UTC offset of this process's time zone on the day of the study, whose summer time may not be today's."""
    return f"{(order.start or datetime.now()).astimezone():%z}"[:5]


def _images(headers: Sequence[Dataset], findings: StudyFindings) -> list[Image]:
    """The objects that a report lists.

    A capsule study can have 50,000 objects. A report lists those that it rests on, or else one to place it.
    """
    uids = {evidence.sop_instance_uid for finding in findings.findings for evidence in finding.evidence}
    cited: dict[str, Image] = {}
    for header in headers:
        if (uid := text_in(header, "SOPInstanceUID")) in uids:
            cited.setdefault(uid, Image.of(header))
    if citable := [image for image in cited.values() or [Image.of(headers[0])] if image.can_be_cited]:
        return citable
    first = Image.of(headers[0])
    stand_in = derived_uid("stand-in", first.sop_instance_uid)
    return [replace(first, sop_instance_uid=stand_in, series_instance_uid=derived_uid("missing series", stand_in))]


@dataclass(frozen=True)
class Signature:
    user: str
    name: str
    organization: str
    model_findings: list[Finding]
    """The models' own answers, which stay on record."""
    decisions: dict[str, Decision]
    """The decision on each of them, by its id."""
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
    retraction: str | None = None
    """Why the earlier versions are retracted, if that is this report's only message."""
    signature: Signature | None = None

    @property
    def state(self) -> str:
        return "retracted" if self.retraction is not None else "final" if self.signature else "preliminary"

    @property
    def issued_at_site(self) -> datetime:
        """The time of issue, in the time zone that the study's other times are in."""
        offset = self.context.utc_offset
        return self.issued.astimezone(datetime.strptime(offset, "%z").tzinfo) if offset else self.issued

    @property
    def answers(self) -> list[Finding]:
        """The models' own findings, whether or not they have been signed."""
        return self.signature.model_findings if self.signature else self.findings.findings

    @property
    def current_findings(self) -> list[Finding]:
        return self.findings.findings if self.retraction is None else []


def is_own_output(header: Dataset) -> bool:
    return text_in(header, "Manufacturer") == text_in(header, "ManufacturerModelName") == PRODUCT


def derived_uid(*parts: str) -> UID:
    return generate_uid(entropy_srcs=[PRODUCT, *(f"{part}\n" for part in parts)])


def without_control_characters(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)
