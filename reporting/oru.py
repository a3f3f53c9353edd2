"""The HL7 2.5.1 ORU^R01, modelled on IHE RAD-128."""

import hashlib
from base64 import b64encode
from collections.abc import Iterator, Sequence

from hl7apy.core import Message, Segment

from analyzers.catalogue import kind_of
from analyzers.declarations import Code
from analyzers.errors import EndonodeError
from analyzers.findings import Finding
from analyzers.phrases import title_of
from reporting import codes
from reporting.context import Context, Report, local_offset, without_control_characters
from reporting.oru_settings import OruSettings
from reporting.sent_observations import DELETED, WRONG, SentObservation
from reporting.wording import narrative

VERSION = "2.5.1"
Field = str | Sequence[str]
"""Plain text, or the plain text of each component."""

_CHARACTER_SETS = {"utf-8": "UNICODE UTF-8", "latin-1": "8859/1", "ascii": "ASCII"}
_ESCAPES = str.maketrans({"\\": "\\E\\", "|": "\\F\\", "^": "\\S\\", "&": "\\T\\", "~": "\\R\\"})
_NULL = '""'
_STUDY = Code("113014", "DCM", "DICOM Study")
_REPORT_TEXT = Code("18748-4", "LN", "Diagnostic Imaging Report")


class CharacterSetError(EndonodeError):
    """The message cannot be written for its receiver without changing a name or another text."""


def observation_result(
    report: Report,
    settings: OruSettings,
    destination: str = "",
    *,
    pdf: bytes | None = None,
    corrects: bool = False,
    sent_before: Sequence[SentObservation] = (),
) -> bytes:
    """The message. `corrects` says that this destination may hold a signed version, and `sent_before` what it holds."""
    context, issued = report.context, f"{report.issued:%Y%m%d%H%M%S%z}"
    status = "C" if corrects or report.retraction is not None else "F" if report.signature else "R"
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
    present = {(fields[3][0], fields.get(4, "")) for fields in observations}
    gone = [observation for observation in sent_before if observation.key not in present]
    # What is gone comes first, so that an EHR that files by OBX-3 alone ends with the valid observation.
    study, *findings = observations
    ordered: list[dict[int, Field] | SentObservation] = [study, *gone, *findings]
    for number, observation in enumerate(ordered, start=1):
        segment = order.add_group("ORU_R01_OBSERVATION").add_segment("OBX")
        if isinstance(observation, SentObservation):
            taken_back = DELETED if report.retraction is None else WRONG
            _fill(segment, {1: str(number), 2: observation.value_type, 4: observation.sub_id, 5: _NULL, 11: taken_back})
            segment.obx_3 = observation.identifier
        else:
            _fill(segment, {1: str(number), 11: status} | observation)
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
    findings, all_wanted = report.current_findings, settings.suggestions or report.signature is not None
    return [finding for finding in findings if all_wanted or not kind_of(finding).waits_for_signature]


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
    for finding in findings:
        kind, value, number = kind_of(finding), finding.value, _sub_id(finding)
        model = next((model for model in report.findings.models if model.task == finding.model), None)
        shared: dict[int, Field] = {
            3: (observation_identifier(finding), title_of(finding), kind.code.scheme_designator),
            8: "A" if value is not None and kind.is_abnormal(value) else "",
            18: (f"{model.name} {model.version}", "ENDONODE") if model else "",
        }
        if value is None:
            yield shared | {2: "CE", 4: f"{number}.1", 5: _coded(codes.NOT_ASSESSABLE)}
            continue
        if coded_value := kind.code_of(value):
            yield shared | {2: "CE", 4: f"{number}.1", 5: _coded(coded_value)}
        if kind.unit:
            yield shared | {2: "NM", 4: f"{number}.2", 5: str(value), 6: _coded(kind.unit)}
    for position, line in enumerate(narrative(report, findings), start=1):
        yield {2: "TX", 3: _coded(_REPORT_TEXT), 4: str(position), 5: line}


def _sub_id(finding: Finding) -> int:
    """The number in OBX-4, the same in every version. It is 1 where OBX-3 alone names the finding."""
    if kind_of(finding).identified_by == "site":
        return 1
    return 10**8 + int(_short_id(finding.id), 16) % (9 * 10**8)


def observation_identifier(finding: Finding) -> str:
    """The code in OBX-3.

    An EHR files by OBX-3 alone, so one segment's grade must never arrive under the code of the overall grade.
    """
    suffix = (
        codes.SITE_SUFFIXES.get(finding.site, "") if finding.site and kind_of(finding).identified_by == "site" else ""
    )
    return f"{kind_of(finding).code.value}{suffix}"


def _coded(code: Code) -> Field:
    return code.value, code.meaning, code.scheme_designator


def _short_id(*parts: str) -> str:
    """A hash of twenty characters, the most that MSH-10 may have."""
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
