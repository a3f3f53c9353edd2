"""Each kind of examination, made of real pictures, through a running node and three validators."""

import pytest
from pydicom import dcmread

from conformance.validators import sr_errors
from tests.support import objects
from tests.support.findings import SIZE, capsule_frames, captioned, held, stills
from tests.support.node import Node, parse
from tests.support.reports import coded_values, items, numbers, observations, text_of
from tests.support.requirements import real


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    node = Node(tmp_path_factory.mktemp("node"))
    yield node.configure(ehr={"suggestions": True}, segments={"rectum": ["Retto"]}).start()
    node.close()


def returned(node, study, datasets):
    """The SR, checked, and the ORU."""
    for dataset in datasets:
        dataset.StudyInstanceUID = study
    assert set(node.push(*datasets)) == {0}
    node.reaches("delivered", study)
    node.pacs.reports[-1].save_as(path := node.folder / "sr.dcm", enforce_file_format=True)
    assert sr_errors(path) == []
    return dcmread(path), parse(node.ehr.messages[-1])


def value_of(message, code):
    return str(observations(message, code)[-1][5]).split("^")[0]


def test_a_colonoscopy_with_burned_in_segment_names(running):
    healthy = objects.load(real("findings", 1, finding="cecum")[0], SIZE)
    severe = objects.load(real("colitis", 4, mayo="3")[1], SIZE)
    frames = held(captioned(healthy, "ZWETSCHKE", "Ascending colon"), 15) + held(
        captioned(severe, "ZWETSCHKE", "Retto"), 15
    )
    report, message = returned(running, "1.2.1", [objects.film(frames)])
    assert numbers(report, "MAYO") == [3, 0, 3]
    assert {"9040008", "34402009", "K51"} <= set(coded_values(report))
    assert [value_of(message, code) for code in ("MAYO", "MAYO.ASCENDING", "MAYO.RECTUM")] == ["3", "0", "3"]
    assert value_of(message, "SUGGESTION") == "K51"
    assert "DG1" not in [str(segment[0]) for segment in message]
    assert "zwetschke" not in (text_of(report) + running.log).lower()


def test_a_capsule_recording_and_then_its_bounds(running):
    report, message = returned(
        running, "1.2.2", [objects.jpeg_frames(capsule_frames(clean=45, dirty=135), FrameTime=500)]
    )
    assert (numbers(report, "MAYO"), numbers(report, "PREPTHIRD")) == ([], [3, 4, 4])
    assert [value_of(message, code) for code in ("PREPARATION", "PREPBYMEAN", "PREPGRADE")] == ["INADEQUATE"] * 2 + [
        "PREPC"
    ]
    assert running.command("reanalyze", "1.2.2", "--small-bowel", "1-45").returncode == 0
    running.reaches("delivered", "1.2.2")
    assert value_of(parse(running.ehr.messages[-1]), "PREPARATION.SMALLINTESTINE") == "ADEQUATE"


def test_a_polyp_study(running):
    datasets = stills(real("histology", 3, histology="neoplastic"))
    report, message = returned(running, "1.2.3", datasets)
    outlines = [item for item in items(report) if item.ValueType == "SCOORD"]
    assert len(outlines) == len(observations(message, "HISTOLOGY")) >= 3
    assert all(
        outline.GraphicData[:2] == outline.GraphicData[-2:] and max(outline.GraphicData) <= 832 for outline in outlines
    )
    assert "NEOPLASTIC" in coded_values(report)
    assert (numbers(report, "MAYO"), value_of(message, "SUGGESTION")) == ([0], "K63.5")


def test_a_gastroscopy_ends_on_the_node_and_is_valid_if_sent_on_request(running):
    running.push(*stills(real("findings", 5, finding="barretts"), StudyInstanceUID="1.2.4"))
    running.reaches("analyzed", "1.2.4", saying="no analysis applies")
    assert running.reports_of("1.2.4") == running.messages_of("1.2.4") == []
    running.succeeds("resend", "1.2.4")
    running.reaches("delivered", "1.2.4")
    (report,), (message,) = running.reports_of("1.2.4"), running.messages_of("1.2.4")
    assert ("No analysis applies." in text_of(report), observations(message, "MAYO")) == (True, [])
    assert sr_errors(running.folder_of("1.2.4") / "sr.dcm") == []


def test_a_result_that_was_sent_is_replaced_even_by_one_to_which_no_analysis_applies(running):
    upper = stills(real("findings", 14, finding="barretts"))
    returned(running, "1.2.5", stills(real("findings", 1, finding="cecum")))
    report, _ = returned(running, "1.2.5", upper)
    assert (len(running.reports_of("1.2.5")), "No analysis applies." in text_of(report)) == (2, True)


def test_a_gastroscopy_that_is_incomplete_is_sent_and_says_so(running):
    broken = objects.video(b"not a video" * 50, 5, 64, 64)
    report, _ = returned(running, "1.2.6", [*stills(real("findings", 3, finding="barretts")), broken])
    assert ("INCOMPLETE" in text_of(report), "No analysis applies" in text_of(report)) == (True, False)
