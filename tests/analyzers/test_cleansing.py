import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analyzers.annotations import Annotations, parse_bounds
from analyzers.cleansing.rules import hidden_shares, overall_grade, third_grade
from analyzers.findings import Site
from tests.support import objects
from tests.support.findings import capsule_frames, named, stills, values
from tests.support.requirements import real


def third(hidden, clean=5):
    return [2] * hidden + [clean] * (100 - hidden)


def grades_of(scores):
    return [third_grade(share) for share in hidden_shares(scores)]


@pytest.mark.parametrize(("hidden", "grade"), [(4, 1), (5, 2), (15, 2), (16, 3), (25, 3), (26, 4)])
def test_a_thirds_grade_follows_table_1(hidden, grade):
    assert grades_of(third(0) + third(hidden) + third(0)) == [1, grade, 1]


@pytest.mark.parametrize(
    ("hidden", "grade"), [((0, 10, 10), "A"), ((10, 10, 10), "B"), ((0, 20, 30), "B"), ((0, 30, 30), "C")]
)
def test_the_overall_grade_follows_table_1(hidden, grade):
    assert overall_grade(grades_of([score for share in hidden for score in third(share)])) == grade


@given(st.lists(st.integers(1, 5), min_size=3, max_size=60), st.integers(0, 59))
def test_a_cleaner_frame_never_worsens_the_grade(scores, place):
    cleaner = [5 if n == place else score for n, score in enumerate(scores)]
    assert overall_grade(grades_of(cleaner)) <= overall_grade(grades_of(scores))


@pytest.mark.parametrize(
    ("counts", "adequate", "grade"),
    [({"clean": 60}, True, "A"), ({"dirty": 60}, False, "C"), ({"clean": 40, "dirty": 20}, True, "B")],
)
def test_a_recording_gets_both_verdicts_for_the_whole_recording(analyze, counts, adequate, grade):
    findings = analyze(objects.jpeg_frames(capsule_frames(**counts), FrameTime=500))
    assert findings.examination == "capsule"
    assert [values(findings, name) for name in ("adequate", "adequate_by_mean", "overall_grade")] == [
        [adequate],
        [adequate],
        [grade],
    ]
    assert named(findings, "mean_score")[0].site == Site.WHOLE_RECORDING
    assert {finding.analyzer for finding in findings.findings} == {"cleansing"}
    assert all(finding.evidence or finding.timeline for finding in findings.findings)


def test_disagreeing_verdicts_are_borderline(analyze):
    (finding,) = named(analyze(objects.film(capsule_frames(clean=13, dirty=7) * 3)), "adequate")
    assert (finding.value, "borderline" in finding.reason) == (None, True)


@pytest.mark.parametrize("bounds", ["31-90", "0:06-0:17.9"])
def test_bounds_make_it_a_finding_of_the_small_bowel(analyze, bounds):
    recording = objects.film(capsule_frames(dirty=30, clean=60) + capsule_frames(dirty=30))
    findings = analyze(recording, annotations=Annotations(small_bowel=parse_bounds(bounds)))
    (mean,) = named(findings, "mean_score")
    assert (mean.site, mean.value > 4.5, mean.notes[0].text) == (Site.SMALL_INTESTINE, True, "Over 60 frames.")


def test_a_folder_of_frames_is_a_recording_in_its_order_without_its_junk(analyze):
    pictures = [*capsule_frames(clean=80, dirty=40), np.full((224, 224, 3), 255, np.uint8)]
    findings = analyze(*(objects.still(picture, InstanceNumber=n) for n, picture in enumerate(pictures, start=1)))
    assert values(findings, "third_grade") == [1, 1, 4]
    assert named(findings, "mean_score")[0].notes[0].text.startswith("Over 120 frames")


def test_a_few_stills_get_scores_and_no_verdict(analyze):
    findings = analyze(*stills(real("capsule", 2, cleansing="5") + real("capsule", 1, cleansing="1")))
    assert (values(findings, "frame_score"), values(findings, "adequate")) == ([5, 5, 1], [None])


def test_blood_is_not_dirt(analyze):
    assert values(analyze(*stills(real("capsule", 12, bleeding="1"))), "mean_score")[0] >= 4


def test_a_recording_cut_short_gets_no_verdict(analyze):
    findings = analyze(objects.jpeg_frames(capsule_frames(clean=60), FrameTime=500, NumberOfFrames=600))
    assert (len(findings.problems), values(findings, "adequate")) == (1, [None])
