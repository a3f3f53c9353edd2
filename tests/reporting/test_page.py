import io
import subprocess
from base64 import b64decode

import pytest
import typst
from pydicom import dcmread

from analyzers.diagnosis.declaration import SUGGESTION
from analyzers.findings import Evidence, Note, NoteKind, Problem, Site
from analyzers.polyps.declaration import LESION
from reporting import page
from reporting.companions import encapsulated_pdf, key_object_selection
from reporting.oru import observation_result
from reporting.oru_settings import OruSettings
from tests.support import objects
from tests.support.node import parse
from tests.support.reports import graded, not_assessable, report_on
from tests.support.requirements import program


def pdf_of(report):
    return page.report_pdf(report, lambda _: objects.jpeg(objects.drawn_colon()))


def pages_of(report):
    done = subprocess.run([program("pdftotext"), "-", "-"], input=pdf_of(report), capture_output=True, check=True)
    return done.stdout.decode().split("\f")[:-1]


@pytest.mark.parametrize("name", ["Müller", "Иванова", "山田", "홍길동", "शर्मा", "สมชาย", "ليلى", "כהן"])
def test_a_name_in_any_script_has_its_letters(name):
    (text,) = pages_of(report_on(objects.still(PatientName=name, SpecificCharacterSet="ISO_IR 192")))
    assert page.can_show(name)
    assert set(name) <= set(text)


def test_without_a_font_the_page_says_so(monkeypatch):
    monkeypatch.setattr(page, "_compiler", lambda: typst.Compiler(ignore_system_fonts=True))
    (text,) = pages_of(report_on(objects.still(PatientName="Yamada=山田", SpecificCharacterSet="ISO_IR 192")))
    assert "Yamada / (cannot be shown" in text


def test_text_from_dicom_stays_text():
    (text,) = pages_of(report_on(objects.still(PatientName='#panic("x") *b* $', PatientID="]<a>@b")))
    assert '#panic("x") *b* $' in text
    assert "]<a>@b" in text


def test_a_crowded_study_is_still_one_page_and_hides_nothing_silently():
    still = objects.still()
    seen = [[Evidence(sop_instance_uid=still.SOPInstanceUID, frame=n, seconds=n, picture="p")] for n in range(1, 41)]
    segments = [graded(still, site=site) for site in list(Site)[2:10]]
    polyps = [LESION.finding("neoplastic", number=n, evidence=frames) for n, frames in enumerate(seen, start=1)]
    findings = [graded(still), *segments, not_assessable(Site.RECTUM), *polyps]
    (text,) = pages_of(report_on(still, findings, [Problem(sop_instance_uid="1", reason="long " * 200)] * 30))
    expected = [
        "PRELIMINARY",
        "INCOMPLETE: 30",
        "40 neoplastic",
        "34 more findings",
        "no readable frame",
        "starter-mayo",
    ]
    assert [words for words in expected if words not in " ".join(text.split())] == []


def test_every_caveat_stands_on_the_page_however_it_is_worded():
    notes = [Note(NoteKind.CAVEAT, "The model does not tell C18 from C20."), Note(NoteKind.DETAIL, "Shown by 2 of 3.")]
    (text,) = pages_of(report_on(objects.still(), [SUGGESTION.finding("C18", number=1, notes=notes)]))
    assert [note.text in " ".join(text.split()) for note in notes] == [True, False]


def test_a_retraction_shows_no_finding_and_marks_no_frame():
    report = report_on(objects.still(), retraction="wrong patient")
    (text,) = pages_of(report)
    assert ("RETRACTED" in text, "wrong patient" in text, "Mayo" in text) == (True, True, False)
    assert key_object_selection(report) is None


def test_key_objects_name_the_frame():
    video = objects.video(b"00", 50, 64, 64)
    selection = dcmread(io.BytesIO(key_object_selection(report_on(video, [graded(video, 17)]))))
    cited = selection.ContentSequence[-1].ReferencedSOPSequence[0]
    assert (cited.ReferencedSOPInstanceUID, cited.ReferencedFrameNumber) == (video.SOPInstanceUID, 17)


def test_the_same_report_gives_the_same_pdf_wherever_it_is_embedded():
    report = report_on(objects.still())
    pdf = pdf_of(report)
    wrapped = dcmread(io.BytesIO(encapsulated_pdf(report, pdf_of(report))))
    assert (wrapped.EncapsulatedDocument[: wrapped.EncapsulatedDocumentLength], wrapped.PatientID) == (pdf, "PID-4711")
    last = parse(observation_result(report, OruSettings(), pdf=pdf)).segments("OBX")[-1]
    assert (str(last[2]), b64decode(str(last[5]).removeprefix("^AP^PDF^Base64^"))) == ("ED", pdf)
