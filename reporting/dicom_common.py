"""What every DICOM object of a result has alike."""

import io
from importlib.metadata import version
from typing import Any

from highdicom.sr import CodedConcept
from pydicom import Dataset
from pydicom.valuerep import DA, TM

from analyzers.declarations import Code
from reporting.context import PRODUCT, Context, Image, Report, without_control_characters

EQUIPMENT: dict[str, Any] = {
    "manufacturer": PRODUCT,
    "manufacturer_model_name": PRODUCT,
    "software_versions": version(PRODUCT),
    "specific_character_set": "ISO_IR 192",
}


def as_concept(code: Code) -> CodedConcept:
    return CodedConcept(*code)


def reference(context: Context, image: Image) -> Dataset:
    """A stand-in for a source object, from which highdicom copies the patient and the study."""
    patient, header = context.patient, Dataset()
    always = {
        "PatientID": patient.id,
        "PatientName": patient.name.replace("\\", " "),  # `as_file` restores it.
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


def as_file(document: Dataset, report: Report) -> bytes:
    issued, patient = report.issued_at_site, report.context.patient
    # highdicom fails on a name with a backslash, and gives a Key Object Selection no issuer.
    document.PatientName = without_control_characters(patient.name)
    if patient.issuer:
        document.IssuerOfPatientID = without_control_characters(patient.issuer)
    document.ContentDate = document.InstanceCreationDate = DA(f"{issued:%Y%m%d}")
    document.ContentTime = document.InstanceCreationTime = TM(f"{issued:%H%M%S}")
    if report.context.utc_offset:
        document.TimezoneOffsetFromUTC = report.context.utc_offset
    if report.findings.synthetic:
        document.SyntheticData = "YES"
    file = io.BytesIO()
    document.save_as(file, enforce_file_format=True)
    return file.getvalue()
