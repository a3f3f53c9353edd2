"""Reports for tests, and ways to read them back."""

import io
import re
import subprocess
from datetime import UTC, datetime

from pydicom import dcmread

from analyzers.findings import Evidence, ModelIdentity, Site, StudyFindings
from analyzers.mayo.declaration import SUBSCORE
from analyzers.media.ocr import recognize
from reporting.context import Context, Report
from reporting.identity import Patient
from reporting.sr import structured_report
from tests.support.requirements import program

MODEL = ModelIdentity(task="mayo", name="starter-mayo", version="1", sha256="ab" * 32, starter=True)


def graded(dataset, frame=1, site=Site.OVERALL):
    return SUBSCORE.finding(
        2,
        site,
        probabilities={"0": 0.01, "1": 0.12, "2": 0.8, "3": 0.07},
        at_least={"1": 0.99, "2": 0.87, "3": 0.07},
        evidence=[Evidence(sop_instance_uid=dataset.SOPInstanceUID, frame=frame)],
        model="mayo",
    )


def not_assessable(site=Site.OVERALL):
    return SUBSCORE.finding(None, site, reason="no readable frame")


def report_on(dataset, findings=None, problems=(), **options):
    study = StudyFindings(
        study_instance_uid=dataset.StudyInstanceUID,
        examination="colonoscopy",
        findings=[graded(dataset)] if findings is None else findings,
        problems=problems,
        models=[MODEL],
    )
    context = Context.of([dataset], Patient.of(dataset), study)
    return Report(study, context, "1.2.3.99", datetime(2026, 1, 5, 10, tzinfo=UTC), **options)


def read_sr(report):
    return dcmread(io.BytesIO(structured_report(report)))


def items(document):
    for item in document.get("ContentSequence", []):
        yield item
        yield from items(item)


def text_of(document):
    return "\n".join(item.TextValue for item in items(document) if item.ValueType == "TEXT")


def numbers(document, code):
    named = (item for item in items(document) if item.ValueType == "NUM")
    return [
        float(i.MeasuredValueSequence[0].NumericValue) for i in named if i.ConceptNameCodeSequence[0].CodeValue == code
    ]


def coded_values(document):
    return [item.ConceptCodeSequence[0].CodeValue for item in items(document) if item.ValueType == "CODE"]


def text_on_page(encapsulated_pdf):
    command = [program("pdftotext"), "-raw", "-", "-"]
    text = subprocess.run(command, input=encapsulated_pdf.EncapsulatedDocument, capture_output=True, check=True).stdout
    return " ".join(text.decode().split())


def patient_on_page(encapsulated_pdf):
    return re.search(r"Patient ID (\S+)", text_on_page(encapsulated_pdf))[1]


def patient_in_picture(capture, encapsulated_pdf):
    """Read from the pixels, at the place where the same page's PDF has its Patient ID."""
    command = [program("pdftotext"), "-bbox", "-", "-"]
    words = subprocess.run(command, input=encapsulated_pdf.EncapsulatedDocument, capture_output=True).stdout.decode()
    scale = capture.Columns / float(re.search(r'<page width="([\d.]+)', words)[1])
    place = re.search(rf"<word ([^>]+)>{patient_on_page(encapsulated_pdf)}<", words)[1]
    left, top, right, bottom = (round(float(number) * scale) for number in re.findall(r"[\d.]+", place))
    return recognize(capture.pixel_array[top - 2 : bottom + 2, left - 3 : right + 3]).replace(" ", "")


def observations(message, code):
    return [segment for segment in message.segments("OBX") if str(segment[3]).split("^")[0] == code]
