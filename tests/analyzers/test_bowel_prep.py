"""Stool through the whole pipeline. The starters were trained on these pictures: no figure comes from here."""

import cv2
import pytest

from analyzers.annotations import Annotations
from analyzers.bowel_prep import rules
from analyzers.findings import Site
from reporting.wording import headline_of
from tests.support import objects
from tests.support.findings import SIZE, held, named, stills, subscore, values
from tests.support.reports import report_on
from tests.support.requirements import data, real


def with_stool(number):
    return objects.load(data() / f"stool/images/{number:02}.jpg", SIZE)


@pytest.fixture(scope="module")
def clean():
    return objects.load(real("findings", 5, finding="bbps-2-3")[1], SIZE)


def by_site(findings, name):
    return {finding.site: finding.value for finding in named(findings, name)}


def test_a_clean_colon_is_estimated_as_adequate(analyze):
    findings = analyze(*stills(real("findings", finding="bbps-2-3")))
    assert (values(findings, "hidden_share"), values(findings, "boston_estimate")) == ([0], ["2-3"])


def test_a_view_full_of_stool_gets_no_grade_and_no_polyp(analyze):
    findings = analyze(dataset := objects.still(with_stool(9)))
    assert (subscore(findings).value, "stool" in subscore(findings).reason) == (None, True)
    (share,) = named(findings, "hidden_share")
    assert (share.value > 50, bool(share.evidence[0].overlay), named(findings, "lesion")) == (True, True, [])
    assert "Bowel preparation estimated as inadequate" in headline_of(report_on(dataset, findings.findings))


def test_stool_is_neither_polyp_nor_inflammation_and_a_low_grade_beside_it_is_warned_of(analyze):
    findings = analyze(*stills(real("stool", boston="0-1")))
    assert (subscore(findings).value, named(findings, "lesion"), named(findings, "suggestion")) == (0, [], [])
    assert "poorly prepared" in str(subscore(findings).notes)


def test_ulcers_and_polyps_are_not_stool(analyze):
    pictures = real("colitis", 5, mayo="3") + real("histology", 3, histology="neoplastic")
    assert values(analyze(*stills(pictures)), "hidden_share")[0] <= 3


def test_each_segment_is_judged_on_the_way_out_and_the_worst_decides(analyze, clean):
    dirty = with_stool(6)
    video = objects.film(held(dirty, 15) + held(clean, 5) + held(dirty, 5) + held(clean, 5))
    segments = [(0, Site.RECTUM), (15, Site.CECUM), (20, Site.SIGMOID), (25, Site.RECTUM)]
    findings = analyze(video, annotations=Annotations(segments=segments))
    expected = {Site.OVERALL: "0-1", Site.CECUM: "2-3", Site.SIGMOID: "0-1", Site.RECTUM: "2-3"}
    assert by_site(findings, "boston_estimate") == expected
    shares = by_site(findings, "hidden_share")
    assert shares[Site.CECUM] < shares[Site.OVERALL] < shares[Site.RECTUM] < shares[Site.SIGMOID]
    assert [point.value > 10 for point in named(findings, "hidden_share")[0].timeline] == [1, 1, 1, 0, 1, 0]
    warned = {grade.site for grade in named(findings, "subscore") if "poorly prepared" in str(grade.notes)}
    assert warned == {Site.OVERALL, Site.SIGMOID}


def test_a_blurred_view_counts_if_it_shows_stool_and_never_passes_for_clean(analyze, clean):
    blurred = [cv2.GaussianBlur(picture, (0, 0), 7) for picture in (with_stool(0), clean)]
    findings = analyze(objects.film(held(clean, 5) + held(blurred[0], 5) + held(blurred[1], 5)))
    assert values(findings, "readable_share") == [33]
    first, second, third = (point.value for point in named(findings, "hidden_share")[0].timeline)
    assert (first < 5, second > 20, third) == (True, True, None)


@pytest.mark.parametrize(("shares", "chosen"), [([0.5], 0), ([0.6, 0.5, 0.0], 2), ([0.0] + [0.4] * 9, 3)])
def test_a_stretch_goes_by_its_cleaner_views_but_not_by_one_of_many(shares, chosen):
    assert rules.cleaner_view(shares) == chosen


def test_an_estimate_in_doubt_is_not_given():
    assert [rules.estimate_from(poor) for poor in (0.1, 0.3, 0.7, 0.9)] == ["2-3", None, None, "0-1"]
