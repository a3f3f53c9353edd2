"""The content tree of the Structured Report: TID 1500, with one measurement group for each finding."""

import cv2
import numpy as np
from highdicom import sr
from highdicom.sr.utils import find_content_items
from pydicom import Dataset
from pydicom.uid import SecondaryCaptureImageStorage, VLEndoscopicImageStorage, VLPhotographicImageStorage

from analyzers.catalogue import kind_of
from analyzers.declarations import PERCENT
from analyzers.findings import Evidence, Finding, ModelIdentity, as_percent
from analyzers.phrases import verdict_of
from reporting import codes
from reporting.context import PRODUCT, Image, Report, derived_uid, without_control_characters
from reporting.dicom_common import as_concept
from reporting.wording import details_of, narrative

Group = sr.MeasurementsAndQualitativeEvaluations
_SINGLE_FRAME_CLASSES = (VLEndoscopicImageStorage, VLPhotographicImageStorage, SecondaryCaptureImageStorage)
_MODALITY = sr.CodedConcept("121139", "DCM", "Modality")
_DEVICE = sr.CodedConcept("121007", "DCM", "Device")


def measurement_report(report: Report, library: list[Dataset]) -> sr.MeasurementReport:
    device = sr.DeviceObserverIdentifyingAttributes(uid=derived_uid("device"), name=PRODUCT, model_name=PRODUCT)
    images = {image.sop_instance_uid: image for image in report.context.images}
    findings = report.current_findings
    content = sr.MeasurementReport(
        observation_context=sr.ObservationContext(observer_device_context=sr.ObserverContext(_DEVICE, device)),
        procedure_reported=as_concept(codes.IMAGING_PROCEDURE),
        imaging_measurements=[
            *(_finding_group(report, finding, images) for finding in findings),
            _summary_group(report, findings),
        ],
        referenced_images=library or None,
    )
    # highdicom gives a Secondary Capture the modality Other, which the template's context group lacks.
    for descriptor in find_content_items(content[0], name=_MODALITY, recursive=True):
        if descriptor.ConceptCodeSequence[0].CodeValue == "OT":
            descriptor.ConceptCodeSequence = [sr.CodedConcept("ES", "DCM", "Endoscopy")]
    return content


def _finding_group(report: Report, finding: Finding, images: dict[str, Image]) -> Group:
    kind, site = kind_of(finding), finding.site and codes.SITES.get(finding.site)
    model = next((model for model in report.findings.models if model.task == finding.model), None)
    algorithm = _algorithm(model) if model else None
    measurements, evaluations = [], []
    if finding.value is None:
        evaluations.append(sr.QualitativeEvaluation(as_concept(kind.code), as_concept(codes.NOT_ASSESSABLE)))
    else:
        if kind.unit:
            measurements.append(
                sr.Measurement(
                    as_concept(kind.code), float(finding.value), as_concept(kind.unit), algorithm_id=algorithm
                )
            )
        if coded_value := kind.code_of(finding.value):
            evaluations.append(sr.QualitativeEvaluation(as_concept(kind.code), as_concept(coded_value)))
        presence = None if finding.presence is None else as_percent(finding.presence)
        for code, percent in ((codes.CERTAINTY, presence), (kind.certainty_code or codes.CERTAINTY, finding.certainty)):
            if percent is not None:
                measurements.append(
                    sr.Measurement(as_concept(code), percent, as_concept(PERCENT), algorithm_id=algorithm)
                )
    cited = [
        (images[evidence.sop_instance_uid], evidence)
        for evidence in finding.evidence
        if evidence.sop_instance_uid in images
    ]
    sources = [
        sr.SourceImageForMeasurementGroup(image.sop_class_uid, image.sop_instance_uid, frames_of(image, evidence))
        for image, evidence in cited
    ]
    if not finding.is_derived:  # Or a viewer would draw a polyp once more for the code that rests on it.
        measurements += [_outline(image, seen, algorithm) for image, seen in cited if len(seen.outline) > 2]
    tracking_uid = derived_uid(report.context.study_instance_uid, finding.id)
    group = Group(
        # Some viewers show nothing of a group but this text.
        tracking_identifier=sr.TrackingIdentifier(tracking_uid, _as_text(verdict_of(finding))),
        finding_type=as_concept(kind.code),
        algorithm_id=algorithm,
        finding_sites=[sr.FindingSite(as_concept(site))] if site else None,
        measurements=measurements or None,
        qualitative_evaluations=evaluations or None,
        source_images=sources or None,
    )
    return _with_comments(group, details_of(finding))


def _outline(image: Image, evidence: Evidence, algorithm: sr.AlgorithmIdentification | None) -> sr.Measurement:
    """The outline as the coordinates of a measurement, since PixelMed rejects a report that mixes TID 1410 and 1501
    groups.
    """
    shares = np.array([*evidence.outline, evidence.outline[0]], np.float32)
    source = sr.SourceImageForRegion(image.sop_class_uid, image.sop_instance_uid, frames_of(image, evidence))
    region = sr.CoordinatesForMeasurement("POLYLINE", shares * [image.columns, image.rows], source)
    area = round(100 * cv2.contourArea(shares), 1)
    return sr.Measurement(
        as_concept(codes.OUTLINE), area, as_concept(PERCENT), algorithm_id=algorithm, referenced_coordinates=[region]
    )


def _summary_group(report: Report, findings: list[Finding]) -> Group:
    lines = narrative(report, findings)
    examination = sr.QualitativeEvaluation(
        as_concept(codes.EXAMINATION), as_concept(codes.EXAMINATIONS[report.findings.examination])
    )
    group = Group(
        tracking_identifier=sr.TrackingIdentifier(derived_uid(report.uid, "summary"), _as_text(lines[0])),
        finding_type=as_concept(codes.SUMMARY),
        qualitative_evaluations=[examination] if findings else None,
    )
    return _with_comments(group, lines[1:])


def _with_comments(group: Group, comments: list[str]) -> Group:
    for comment in comments:
        group[0].ContentSequence.append(sr.TextContentItem(as_concept(codes.COMMENT), _as_text(comment), "CONTAINS"))
    return group


def frames_of(image: Image, evidence: Evidence) -> list[int] | None:
    """The frame number to cite, if any.

    A stream may hold more frames than its header admits; the text then still gives the time.
    """
    numbered = image.sop_class_uid not in _SINGLE_FRAME_CLASSES and evidence.frame <= image.frames
    return [evidence.frame] if numbered else None


def _algorithm(model: ModelIdentity) -> sr.AlgorithmIdentification:
    parameters = ["starter model" if model.starter else "site model", f"sha256 {model.sha256}"]
    return sr.AlgorithmIdentification(name=model.name, version=model.version, parameters=parameters)


def _as_text(text: str) -> str:
    return without_control_characters(text).strip()
