"""Colons without disease. The starters saw some of these pictures, so `make bench ARGS=alarms` gives the figures."""

from analyzers.media.sources import sources_at
from analyzers.phrases import answer_of
from analyzers.request import Request
from tests.support import objects
from tests.support.findings import named, stills, subscore, values
from tests.support.reports import numbers, read_sr, report_on
from tests.support.requirements import data, real


def test_close_views_of_healthy_mucosa_are_graded_0_and_few_studies_have_a_polyp(analyze):
    pictures = real("healthy", 30, polyp="0")
    studies = [analyze(*stills(pictures[first::3])) for first in range(3)]
    assert [(subscore(study).value, "K51" in values(study, "suggestion")) for study in studies] == [(0, False)] * 3
    assert sum(bool(named(study, "lesion")) for study in studies) <= 1


def test_close_views_of_polyps_are_not_colitis(analyze):
    findings = analyze(*stills(real("healthy", 8, polyp="1")))
    assert (subscore(findings).value, values(findings, "suggestion")) == (0, ["K63.5"])
    (suggestion,), polyps = named(findings, "suggestion"), named(findings, "lesion")
    assert suggestion.evidence == [polyp.evidence[0] for polyp in polyps[:3]]


def test_a_video_of_plain_colon_raises_no_alarm(pipeline):
    findings = pipeline.analyze(Request("1.2.3", sources_at(data() / "sequences/plain_1.mp4"))).findings
    assert (subscore(findings).value, named(findings, "lesion"), named(findings, "suggestion")) == (0, [], [])
    assert {"stool", "lesions"} <= {model.task for model in findings.models}  # The grade depends on both.


def test_a_report_tells_the_probability_of_a_polyp_from_that_of_its_histology(analyze):
    dataset = objects.still(objects.load(real("histology", 1, histology="neoplastic")[0]))
    (found,) = named(analyze(dataset), "lesion")
    assert 0.5 < found.presence <= 1
    lesion = found.model_copy(update={"presence": 0.91, "value": "neoplastic", "probabilities": {"neoplastic": 0.84}})
    assert answer_of(lesion) == "Neoplastic (probability of a polyp 91%; probability of this histology 84%)"
    document = read_sr(report_on(dataset, [lesion]))
    assert (numbers(document, "111012"), numbers(document, "HISTOLOGYPROB")) == ([91], [84])
