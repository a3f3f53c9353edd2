from dataclasses import replace

from pydicom import uid

from analyzers.findings import Problem, Site
from reporting.sr import structured_report
from tests.support import objects
from tests.support.reports import coded_values, graded, items, not_assessable, numbers, read_sr, report_on, text_of


def cited_frames(document):
    references = [item.ReferencedSOPSequence[0] for item in items(document) if item.ValueType == "IMAGE"]
    return [reference.ReferencedFrameNumber for reference in references if "ReferencedFrameNumber" in reference]


def test_a_grade_is_a_number_a_code_and_plain_words_in_the_sources_study():
    source = objects.video(b"00", 50, 64, 64, IssuerOfPatientID="NORTH")
    document = read_sr(report_on(source, [graded(source, frame=17)]))
    assert document.SOPClassUID == uid.ComprehensiveSRStorage
    assert document.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    assert (document.VerificationFlag, document.PreliminaryFlag) == ("UNVERIFIED", "PRELIMINARY")
    for keyword in ("StudyInstanceUID", "PatientID", "IssuerOfPatientID", "PatientName", "AccessionNumber"):
        assert document[keyword].value == source[keyword].value
    assert (numbers(document, "MAYO"), cited_frames(document)) == ([2], [17])
    assert "MAYO2" in coded_values(document)
    for words in (
        "Mayo 2, moderate (probability 80%)",
        "only where ulcerative colitis",
        "starter-mayo version 1 (starter",
    ):
        assert words in text_of(document)


def test_the_terminal_ileum_has_its_own_code():
    source = objects.still()
    finding = graded(source, site=Site.ILEUM)
    assert "85774003" in coded_values(read_sr(report_on(source, [finding])))


def test_no_frame_is_cited_past_the_headers_count():
    source = objects.video(b"00", 10, 64, 64)
    assert cited_frames(read_sr(report_on(source, [graded(source, frame=17)]))) == []


def test_not_assessable_is_never_a_number():
    document = read_sr(report_on(objects.still(), [not_assessable()]))
    assert numbers(document, "MAYO") == []
    assert "not assessable, no readable frame" in text_of(document)


def test_an_unread_object_is_stated():
    document = read_sr(
        report_on(objects.still(), problems=[Problem(sop_instance_uid="1.2.9", reason="it is truncated")])
    )
    assert document.CompletionFlag == "PARTIAL"
    assert "1.2.9: it is truncated" in text_of(document)


def test_the_same_report_gives_the_same_bytes():
    report = report_on(objects.still())
    assert structured_report(report) == structured_report(report)


def test_a_retraction_names_its_predecessor_and_repeats_no_finding():
    document = read_sr(
        replace(report_on(objects.still()), replaces=["1.2.3.98"], version=2, retraction="wrong patient")
    )
    earlier = document.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
    assert earlier.ReferencedSOPInstanceUID == "1.2.3.98"
    assert "RETRACTED" in text_of(document)
    assert "Mayo" not in text_of(document)
