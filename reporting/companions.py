"""The DICOM objects that go beside the SR: the page as a PDF and as a picture, and the key frames."""

import io
from typing import Any

import numpy as np
from highdicom import SOPClass, ko
from PIL import Image
from pydicom import Dataset, uid
from pydicom.sr.coding import Code

from analyzers.media.storage import IMAGE_CLASSES
from reporting import codes
from reporting.context import Report, derived_uid
from reporting.dicom_common import EQUIPMENT, as_concept, as_file, reference
from reporting.kinds import SOP_CLASSES, ObjectKind
from reporting.page import key_frames
from reporting.sr_content import frames_of

_OF_INTEREST = Code("113000", "DCM", "Of Interest")
_SERIES: dict[ObjectKind, tuple[int, str]] = {
    "pdf": (9002, "Endoscopy analysis, PDF"),
    "image": (9003, "Endoscopy analysis, page"),
    "key-images": (9004, "Endoscopy analysis, key frames"),
}


def encapsulated_pdf(report: Report, pdf: bytes) -> bytes:
    document = _page_object(report, "pdf", "DOC")
    document.DocumentTitle = f"{codes.ANALYSIS.meaning}, {_state(report)}"
    document.ConceptNameCodeSequence = [as_concept(codes.ANALYSIS)]
    document.VerificationFlag = "VERIFIED" if report.signature else "UNVERIFIED"
    document.AcquisitionDateTime, document.MIMETypeOfEncapsulatedDocument = "", "application/pdf"
    document.EncapsulatedDocument, document.EncapsulatedDocumentLength = pdf + b"\0" * (len(pdf) % 2), len(pdf)
    return as_file(document, report)


def secondary_capture(report: Report, png: bytes) -> bytes:
    """The page as a picture, uncompressed, which every PACS takes."""
    pixels, picture = np.asarray(Image.open(io.BytesIO(png)).convert("RGB")), _page_object(report, "image", "OT")
    picture.ImageType, picture.ImageComments = ["DERIVED", "SECONDARY"], _state(report)
    picture.PatientOrientation = picture.Laterality = ""
    picture.set_pixel_data(pixels, "RGB", 8, generate_instance_uid=False)
    return as_file(picture, report)


def key_object_selection(report: Report) -> bytes | None:
    """The key frames, or None where the report cites no frame."""
    images = {image.sop_instance_uid: image for image in report.context.images if image.sop_class_uid in IMAGE_CLASSES}
    frames: dict[str, set[int]] = {}
    for _, seen in key_frames(report.current_findings):
        if image := images.get(seen.sop_instance_uid):
            frames.setdefault(seen.sop_instance_uid, set()).update(frames_of(image, seen) or ())
    if not frames:
        return None
    cited = [reference(report.context, images[instance]) for instance in frames]
    content = ko.KeyObjectSelection(_OF_INTEREST, cited, description=f"Key frames, {_state(report)}")
    document = ko.KeyObjectSelectionDocument(cited, content, **_place(report, "key-images"), **EQUIPMENT)
    del document.ContributingEquipmentSequence  # highdicom names itself there, with the present time.
    for item in document.ContentSequence:
        if item.ValueType == "IMAGE":
            del item.ConceptNameCodeSequence  # TID 2010 gives these items no name.
            if numbers := frames[item.ReferencedSOPSequence[0].ReferencedSOPInstanceUID]:
                item.ReferencedSOPSequence[0].ReferencedFrameNumber = sorted(numbers)
    return as_file(document, report)


def _page_object(report: Report, kind: ObjectKind, modality: str) -> Dataset:
    page = SOPClass(
        report.context.study_instance_uid,
        sop_class_uid=SOP_CLASSES[kind],
        modality=modality,
        transfer_syntax_uid=uid.ExplicitVRLittleEndian,
        **_place(report, kind),
        **EQUIPMENT,
    )
    page.update({element.tag: element for element in _patient_and_study(report)})
    page.ConversionType, page.BurnedInAnnotation = "WSD", "YES"
    return page


def _patient_and_study(report: Report) -> Dataset:
    header = reference(report.context, report.context.images[0])
    del (
        header.SeriesInstanceUID,
        header.SOPClassUID,
        header.SOPInstanceUID,
        header.Modality,
        header.Rows,
        header.Columns,
    )
    return header


def _place(report: Report, kind: ObjectKind) -> dict[str, Any]:
    """The object's series and instance.

    Each version is a series of its own, whose description tells a viewer's user which is the latest.
    """
    number, description = _SERIES[kind]
    return {
        "series_instance_uid": derived_uid(report.uid, kind, "series"),
        "series_number": number + 10 * (report.version - 1),
        "series_description": f"{description}, {_state(report)}",
        "sop_instance_uid": derived_uid(report.uid, kind),
        "instance_number": 1,
    }


def _state(report: Report) -> str:
    return f"version {report.version}, {report.state}"
