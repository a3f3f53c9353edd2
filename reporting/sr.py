"""The DICOM Structured Report: a Comprehensive SR in the source's study."""

from highdicom import ContributingEquipment
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from highdicom.sr import ComprehensiveSR
from pydicom.sr.coding import Code
from pydicom.uid import ComprehensiveSRStorage

from analyzers.findings import ModelIdentity
from analyzers.media.storage import IMAGE_CLASSES
from reporting import codes
from reporting.context import PRODUCT, Image, Report, derived_uid
from reporting.dicom_common import EQUIPMENT, as_file, reference
from reporting.sr_content import measurement_report
from reporting.wording import model_words

_SERIES_NUMBER = 9001


def structured_report(report: Report) -> bytes:
    context, signature = report.context, report.signature
    evidence = [reference(context, image) for image in context.images]
    series = derived_uid("report series", context.study_instance_uid)
    earlier = [reference(context, Image(ComprehensiveSRStorage, uid, series, 0, 0, 0)) for uid in report.replaces]
    document = ComprehensiveSR(
        evidence=evidence,
        content=measurement_report(report, [image for image in evidence if image.SOPClassUID in IMAGE_CLASSES])[0],
        series_instance_uid=series,
        series_number=_SERIES_NUMBER,
        series_description="Automated endoscopy analysis",
        sop_instance_uid=report.uid,
        instance_number=report.version,
        # DICOM lets only a complete document be verified. Its text still names what could not be read.
        is_complete=bool(signature) or not report.findings.problems,
        is_final=bool(signature),
        is_verified=bool(signature),
        verifying_observer_name=signature.name if signature else None,
        verifying_organization=signature.organization if signature else None,
        previous_versions=earlier or None,
        coding_schemes=[
            CodingSchemeIdentificationItem(scheme, name=name) for scheme, name in codes.SCHEME_NAMES.items()
        ],
        **EQUIPMENT,
    )
    document.ContributingEquipmentSequence = [_equipment(model) for model in report.findings.models]
    if signature:
        document.VerifyingObserverSequence[0].VerificationDateTime = f"{report.issued_at_site:%Y%m%d%H%M%S%z}"
    return as_file(document, report)


def _equipment(model: ModelIdentity) -> ContributingEquipment:
    equipment = ContributingEquipment(
        manufacturer=PRODUCT,
        purpose_of_reference=Code("109102", "DCM", "Processing Equipment"),
        manufacturer_model_name=model.name,
        software_versions=model.version,
        contribution_description=model_words(model),
    )
    equipment.DeviceUID = derived_uid("model", model.sha256)
    return equipment
