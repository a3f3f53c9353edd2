"""The DICOM Structured Report: a Comprehensive SR in the source's study."""

import io
from datetime import datetime
from importlib.metadata import version

from highdicom import ContributingEquipment
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from highdicom.sr import ComprehensiveSR
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import ComprehensiveSRStorage
from pydicom.valuerep import DA, TM

from analyzers.findings import ModelIdentity
from analyzers.media.storage import IMAGE_CLASSES
from reporting import codes
from reporting.context import PRODUCT, Context, Image, Report, derived_uid, without_control_characters
from reporting.sr_content import measurement_report
from reporting.wording import model_words

_SERIES_NUMBER = 9001


def structured_report(report: Report) -> bytes:
    context = report.context
    evidence = [_reference(context, image) for image in context.images]
    series = derived_uid("report series", context.study_instance_uid)
    earlier = [_reference(context, Image(ComprehensiveSRStorage, uid, series, 0, 0, 0)) for uid in report.replaces]
    issued = report.issued.astimezone(
        datetime.strptime(context.utc_offset, "%z").tzinfo if context.utc_offset else None
    )
    document = ComprehensiveSR(
        evidence=evidence,
        content=measurement_report(report, [image for image in evidence if image.SOPClassUID in IMAGE_CLASSES])[0],
        series_instance_uid=series,
        series_number=_SERIES_NUMBER,
        series_description="Automated endoscopy analysis",
        sop_instance_uid=report.uid,
        instance_number=report.version,
        manufacturer=PRODUCT,
        manufacturer_model_name=PRODUCT,
        software_versions=version(PRODUCT),
        is_complete=not report.findings.problems,
        previous_versions=earlier or None,
        coding_schemes=[
            CodingSchemeIdentificationItem(scheme, name=name) for scheme, name in codes.SCHEME_NAMES.items()
        ],
        specific_character_set="ISO_IR 192",
    )
    document.ContributingEquipmentSequence = [_equipment(model) for model in report.findings.models]
    document.ContentDate = document.InstanceCreationDate = DA(f"{issued:%Y%m%d}")
    document.ContentTime = document.InstanceCreationTime = TM(f"{issued:%H%M%S}")
    if context.utc_offset:
        document.TimezoneOffsetFromUTC = context.utc_offset
    if report.findings.synthetic:
        document.SyntheticData = "YES"
    file = io.BytesIO()
    document.save_as(file, enforce_file_format=True)
    return file.getvalue()


def _reference(context: Context, image: Image) -> Dataset:
    """A stand-in for a source object, from which highdicom copies the patient and the study."""
    patient, header = context.patient, Dataset()
    always = {
        "PatientID": patient.id,
        "PatientName": patient.name,
        "PatientBirthDate": patient.birth_date,
        "PatientSex": patient.sex,
        "StudyInstanceUID": context.study_instance_uid,
        "StudyDate": context.date,
        "StudyTime": context.time,
        "StudyID": context.study_id,
        "AccessionNumber": context.accession_number,
        "ReferringPhysicianName": context.referring_physician,
        "SeriesInstanceUID": image.series_instance_uid,
        "SOPClassUID": image.sop_class_uid,
        "SOPInstanceUID": image.sop_instance_uid,
    }
    if_known = {
        "IssuerOfPatientID": patient.issuer,
        "StudyDescription": context.description,
        "AdmissionID": context.admission_id,
    }
    for keyword, text in (always | {keyword: text for keyword, text in if_known.items() if text}).items():
        setattr(header, keyword, without_control_characters(text))
    if context.accession_issuer:
        issuer = Dataset()
        issuer.LocalNamespaceEntityID = without_control_characters(context.accession_issuer)
        header.IssuerOfAccessionNumberSequence = [issuer]
    header.Modality, header.Rows, header.Columns = "ES", image.rows, image.columns
    return header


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
