"""A report says only what applies to the disease that the header names."""

import pytest
from pydicom import Dataset

from analyzers.diagnosis.declaration import SUGGESTION
from analyzers.findings import Site
from analyzers.frames.indication import Indication
from analyzers.mayo.declaration import SUBSCORE
from reporting.wording import headline_of
from tests.support import objects
from tests.support.findings import subscore, values
from tests.support.reports import report_on

NOTHING, COLITIS = Indication(), Indication(names_colitis=True)
CROHNS, MENTIONED = Indication(mentions_crohns=True, is_crohns=True), Indication(mentions_crohns=True)


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Screening colonoscopy", NOTHING),
        ("Chronic diarrhoea, mucus, reduced weight", NOTHING),
        ("UC follow-up", COLITIS),
        ("Kolitis ulzerosa", COLITIS),
        ("IBD_SURVEILLANCE", COLITIS),
        ("CROHN'S DISEASE", CROHNS),
        ("Morbus Crohn", CROHNS),
        ("K50.1", CROHNS),
        ("r/o Crohn's", MENTIONED),
        ("Crohn's?", MENTIONED),
        ("Family history of Crohn disease", MENTIONED),
        ("Crohn's colitis", Indication(True, True, True)),
        ("Ulcerative colitis or Crohn's", Indication(True, True, False)),
    ],
)
def test_the_words_of_a_header(text, expected):
    assert Indication.of([item(StudyDescription=text)]) == expected


@pytest.mark.parametrize(
    "attributes",
    [
        {"AdmittingDiagnosesDescription": ["Anaemia", "Crohn"]},
        {"AdmittingDiagnosesCodeSequence": [item(CodeValue="34000006", CodeMeaning="CD")]},
        {"RequestAttributesSequence": [item(ReasonForTheRequestedProcedure="Crohn")]},
        {"AdditionalPatientHistory": "Known Crohn's"},
    ],
)
def test_wherever_a_header_has_them(attributes):
    assert Indication.of([item(), item(**attributes)]) == CROHNS


def test_a_patient_called_crohn_has_no_disease_for_that():
    assert Indication.of([item(PatientName="Crohn^B", ReferringPhysicianName="Mayo^W")]) == NOTHING


def test_crohns_disease_gets_no_mayo_score_and_no_k51(analyze, severe):
    findings = analyze(objects.still(severe, StudyDescription="Colonoscopy, Crohn's disease"))
    assert (values(findings, "subscore"), values(findings, "suggestion")) == ([None], [])
    assert "does not apply" in subscore(findings).reason


def test_a_question_of_crohns_disease_keeps_the_grade_with_a_caveat(analyze, severe):
    findings = analyze(objects.still(severe, StudyDescription="Colonoscopy, rule out Crohn's"))
    assert (values(findings, "subscore"), values(findings, "suggestion")) == ([3], [])
    assert "does not apply" in str(subscore(findings).notes)


@pytest.mark.parametrize(
    ("description", "headline"),
    [("Screening", "Colonoscopy: the analysis flagged nothing"), ("UC review", "Mayo 0, normal or inactive")],
)
def test_mayo_0_heads_a_report_only_where_colitis_is_named(analyze, healthy, description, headline):
    findings = analyze(dataset := objects.still(healthy, StudyDescription=description))
    assert subscore(findings).value == 0
    assert headline_of(report_on(dataset, findings.findings)) == [headline]


def test_a_report_with_a_suggestion_never_says_that_nothing_was_flagged():
    normal = SUBSCORE.finding(0, Site.OVERALL, is_incidental=True)
    report = report_on(objects.still(), [normal, SUGGESTION.finding("K57.3")])
    assert headline_of(report) == ["Colonoscopy: see the findings"]
