import pytest

from analyzers.frames.evidence import Capture
from analyzers.frames.examination import settle
from analyzers.frames.samples import Sample
from dicom_node.config.rules import Rule, rule_for
from tests.support import objects
from tests.support.findings import named, stills, subscore, values
from tests.support.requirements import real


def settled(colon_odds, declared=None, **attributes):
    capture = Capture("1", 1, None, b"", (0, 0, 1, 1))
    samples = [Sample(capture, True, "white-light", {"colonoscopy": p, "gastroscopy": 1 - p}) for p in colon_odds]
    settle(samples, [objects.still(**attributes)], declared)
    return "".join(sample.examination[0] for sample in samples)


def test_a_stray_frame_of_a_gastroscopy_is_never_colon():
    assert settled([0.02] * 9 + [0.999]) == "gggggggggo"


def test_a_doubtful_frame_goes_with_its_recording_and_a_clear_one_does_not():
    assert settled([0.98] * 8 + [0.4, 0.001]) == "ccccccccco"


def test_one_study_can_hold_both_examinations():
    assert settled([0.01] * 6 + [0.99] * 4) == "ggggggcccc"


def test_the_header_settles_doubt_and_overturns_nothing_clear():
    assert (settled([0.6]), settled([0.6], StudyDescription="ÖGD", SpecificCharacterSet="ISO_IR 100")) == ("c", "g")
    assert settled([0.01], StudyDescription="Colonoscopy") == "g"


def test_a_declaration_decides():
    assert settled([0.3], declared="colonoscopy") == "c"


RULES = [
    Rule(calling_ae="IBD", study_description="colitis", analyzers=["mayo"]),
    Rule(called_ae="CAPSULE", examination="capsule"),
    Rule(analyzers=["histology"]),
]


@pytest.mark.parametrize(
    ("calling", "called", "description", "chosen"),
    [("IBD", "NODE", "Ulcerative COLITIS review", 0), ("IBD", "CAPSULE", "other", 1), ("ROOM", "NODE", "colitis", 2)],
)
def test_the_first_rule_whose_conditions_all_hold_applies(calling, called, description, chosen):
    assert rule_for(RULES, [objects.still(StudyDescription=description)], {called}, {calling}) is RULES[chosen]


def test_a_rule_narrows_the_analyzers(analyze, severe):
    findings = analyze(objects.still(severe), analyzers=["histology"])
    assert named(findings, "subscore") == []
    assert any("rule" in note for note in findings.notes)


def test_in_a_combined_study_only_the_colon_is_graded(analyze):
    colon = stills(real("findings", 4, finding="bbps-2-3"))
    upper = stills(real("findings", 5, finding="esophagitis-b-d"))
    findings = analyze(*upper, *colon)
    assert (findings.examination, subscore(findings).value) == ("colonoscopy", 0)
    assert subscore(findings).evidence[0].sop_instance_uid in {still.SOPInstanceUID for still in colon}


def test_colitis_suggests_k51_with_its_caveat_and_the_pictures_of_the_grade(analyze):
    findings = analyze(*stills(real("colitis", 4, mayo="2")))
    (suggestion,) = named(findings, "suggestion")
    assert (suggestion.value, suggestion.evidence) == ("K51", subscore(findings).evidence)
    assert "other colitis" in suggestion.notes[-1].text


def test_k51_needs_a_second_picture_unless_the_study_has_only_one(analyze, severe, healthy):
    def suggested(*pictures):
        findings = analyze(*map(objects.still, pictures))
        return subscore(findings).value, values(findings, "suggestion")

    assert suggested(severe) == suggested(severe, severe[::-1].copy(), healthy) == (3, ["K51"])
    assert suggested(severe, healthy) == (3, [])


@pytest.mark.parametrize("finding", ["cecum", "bbps-2-3", "bbps-0-1", "pylorus", "retroflex-stomach"])
def test_a_healthy_examination_gets_no_suggestion(analyze, finding):
    assert values(analyze(*stills(real("findings", 5, finding=finding))), "suggestion") == []
