"""The HL7 2.5.1 ORU^R01, modelled on IHE RAD-128."""

import hashlib
from base64 import b64encode
from collections.abc import Iterator, Sequence

from hl7apy.core import Message, Segment
from pydicom.sr.coding import Code

from analyzers.errors import EndonodeError
from analyzers.findings import Finding
from reporting import codes
from reporting.context import Context, Report, local_offset, without_control_characters
from reporting.oru_settings import OruSettings
from reporting.wording import narrative, title_of

VERSION = "2.5.1"
Field = str | Sequence[str]
"""Plain text, or the plain text of each component."""

_CHARACTER_SETS = {"utf-8": "UNICODE UTF-8", "latin-1": "8859/1", "ascii": "ASCII"}
_ESCAPES = str.maketrans({"\\": "\\E\\", "|": "\\F\\", "^": "\\S\\", "&": "\\T\\", "~": "\\R\\"})
_STUDY = Code("113014", "DCM", "DICOM Study")
_REPORT_TEXT = Code("18748-4", "LN", "Diagnostic Imaging Report")


class CharacterSetError(EndonodeError):
    """The message cannot be written for its receiver without changing a name or another text."""


def observation_result(
    report: Report, settings: OruSettings, destination: str = "", *, pdf: bytes | None = None, corrects: bool = False
) -> bytes:
    """`corrects` says that this destination may hold a signed version."""
    context, issued = report.context, f"{report.issued:%Y%m%d%H%M%S%z}"
    status = "C" if corrects or report.withdrawal is not None else "F" if report.signature else "R"
    message = Message("ORU_R01", version=VERSION)
    header: dict[int, Field] = {
        3: settings.sending_application,
        4: settings.sending_facility,
        5: settings.receiving_application,
        6: settings.receiving_facility,
        7: issued,
        9: ("ORU", "R01", "ORU_R01"),
        10: _short_id(report.uid, destination),
        11: "T" if report.findings.synthetic else "P",
    }
    _fill(message.msh, header)
    result = message.add_group("ORU_R01_PATIENT_RESULT")
    patient = result.add_group("ORU_R01_PATIENT")
    _fill(patient.add_segment("PID"), _patient(context))
    visit: dict[int, Field] = {1: "1", 2: settings.patient_class, 19: context.admission_id}
    _fill(patient.add_group("ORU_R01_VISIT").add_segment("PV1"), visit)
    order = result.add_group("ORU_R01_ORDER_OBSERVATION")
    _fill(order.add_segment("OBR"), _order(context) | {22: issued, 25: status})
    if signature := report.signature:
        order.obr.obr_32 = "&".join(map(_escaped, (signature.user, *_name(signature.name)))).rstrip("&")
    _fill(order.add_group("ORU_R01_TIMING_QTY").add_segment("TQ1"), {1: "1", 9: ("R", "Routine", "HL70485")})
    observations = list(_observations(report, findings_for(report, settings)))
    if pdf:
        observations.append(
            {2: "ED", 3: _coded(_REPORT_TEXT), 4: "PDF", 5: ("", "AP", "PDF", "Base64", b64encode(pdf).decode())}
        )
    for number, fields in enumerate(observations, start=1):
        _fill(order.add_group("ORU_R01_OBSERVATION").add_segment("OBX"), {1: str(number), 11: status} | fields)
    if not message.to_er7().isascii():
        _fill(message.msh, {18: _CHARACTER_SETS[settings.character_set]})
    try:
        return f"{message.to_er7()}\r".encode(settings.character_set)
    except UnicodeEncodeError as error:
        reason = f"a name or other text cannot be written in {settings.character_set}, the destination's character_set"
        raise CharacterSetError(reason) from error


def identifying_parts(report: Report, destination: str) -> list[str]:
    """Text that a message has only if it is this report's: its control id, its whole PID and its Study UID."""
    _fill(patient := Segment("PID", version=VERSION), _patient(report.context))
    study = _escaped(report.context.study_instance_uid)
    return [f"|{_short_id(report.uid, destination)}|", f"\r{patient.to_er7()}\r", f"^DCM||{study}|"]


def findings_for(report: Report, settings: OruSettings) -> list[Finding]:
    findings, all_wanted = report.standing_findings, settings.suggestions or report.signature is not None
    return [finding for finding in findings if all_wanted or not codes.concept_of(finding).needs_consent]


def _patient(context: Context) -> dict[int, Field]:
    patient = context.patient
    return {
        1: "1",
        3: (patient.id, "", "", patient.issuer),
        5: _name(patient.name),
        7: patient.birth_date,
        8: patient.sex,
    }


def _name(dicom_name: str) -> Field:
    """The first spelling that the name has. DICOM ends it with prefix and suffix, HL7 with suffix and prefix."""
    spelling = next((group for group in dicom_name.split("=") if group), "")
    family, given, middle, prefix, suffix = [*spelling.split("^", 4), "", "", "", ""][:5]
    return family, given, middle, suffix, prefix


def _order(context: Context) -> dict[int, Field]:
    procedure = _coded(Code(*context.procedure) if context.procedure else codes.ANALYSIS)
    time = context.time + (context.utc_offset or local_offset(context.order)) if context.time else ""
    return {
        1: "1",
        2: context.placer_number,
        # An EHR replaces by this number, so it is the same in every version, and never the same for two patients.
        3: context.filler_number or (_short_id(context.study_instance_uid, context.patient.id), "ENDONODE"),
        4: procedure,
        7: context.date + time if context.date else "",
        18: context.accession_number,
        19: context.accession_issuer,
        27: ("", "", "", "", "", "R"),
        44: procedure,
    }


def _observations(report: Report, findings: Sequence[Finding]) -> Iterator[dict[int, Field]]:
    yield {2: "ST", 3: _coded(_STUDY), 5: report.context.study_instance_uid, 11: "O"}
    for number, finding in enumerate(findings, start=1):
        concept, value = codes.concept_of(finding), finding.value
        model = next((model for model in report.findings.models if model.task == finding.model), None)
        shared: dict[int, Field] = {
            3: (observation_identifier(finding), title_of(finding), concept.code.scheme_designator),
            8: "A" if value is not None and concept.abnormal(value) else "",
            18: (f"{model.name} {model.version}", "ENDONODE") if model else "",
        }
        if value is None:
            yield shared | {2: "CE", 4: f"{number}.1", 5: _coded(codes.NOT_ASSESSABLE)}
            continue
        if concept.coded:
            yield shared | {2: "CE", 4: f"{number}.1", 5: _coded(concept.coded(value))}
        if concept.unit:
            yield shared | {2: "NM", 4: f"{number}.2", 5: str(value), 6: _coded(concept.unit)}
    for number, line in enumerate(narrative(report, findings), start=1):
        yield {2: "TX", 3: _coded(_REPORT_TEXT), 4: str(number), 5: line}


def observation_identifier(finding: Finding) -> str:
    """An EHR files by OBX-3 alone, so one segment's grade must never arrive under the code of the overall grade."""
    suffix = codes.SITE_SUFFIXES.get(finding.site, "") if finding.site and finding.number is None else ""
    return f"{codes.concept_of(finding).code.value}{suffix}"


def _coded(code: Code) -> Field:
    return code.value, code.meaning, code.scheme_designator


def _short_id(*parts: str) -> str:
    """Twenty characters, the most that MSH-10 may have."""
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:20].upper()


def _escaped(text: str) -> str:
    return without_control_characters(text).translate(_ESCAPES)


def _fill(segment: Segment, fields: dict[int, Field]) -> None:
    # hl7apy escapes only three of the five delimiters, and lets a carriage return start a new segment.
    for position, field in fields.items():
        components = [field] if isinstance(field, str) else field
        text = "^".join(map(_escaped, components)).rstrip("^")
        if text:
            setattr(segment, f"{segment.name.lower()}_{position}", text)
