"""Whatever the models found and a signer decides, the report does not contradict itself."""

from statistics import fmean

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from analyzers.bowel_prep.declaration import BOSTON
from analyzers.cleansing import declaration as cleansing
from analyzers.continuity import carry_over, with_earlier_ids
from analyzers.derivation import ACCEPTED, ContradictionError, Decision, decisions_for, derive
from analyzers.diagnosis.declaration import SUGGESTION
from analyzers.findings import Evidence, Finding, Site, TimelinePoint
from analyzers.mayo.declaration import MEAN_SUBSCORE, SUBSCORE
from analyzers.polyps.declaration import LESION

SEGMENTS = (Site.CECUM, Site.SIGMOID, Site.RECTUM)
THIRDS = (Site.FIRST_THIRD, Site.MIDDLE_THIRD, Site.LAST_THIRD)
OVERALL, REJECTED = "mayo.subscore.overall", Decision("rejected")


def to(value):
    return Decision("corrected", value)


def frame(number, uid="1", outline=()):
    return Evidence(sop_instance_uid=uid, frame=number, outline=outline)


def point(number, value, uid="1"):
    return TimelinePoint(sop_instance_uid=uid, frame=number, value=value)


def grade(value, site, number, **more):
    return SUBSCORE.finding(
        value, site, reason="blurred" if value is None else None, evidence=[frame(number)], model="m", **more
    )


def colonoscopy(segments=(), whole=None, polyps=(), sites=SEGMENTS):
    """Segment n is frame n. A `whole` that is worse than every segment lies in the last."""
    worst = max((value for value in segments if value is not None), default=None)
    whole = worst if whole is None else max(whole, worst or 0)
    observed = [grade(whole, Site.OVERALL, segments.index(whole) if whole in segments else len(segments) - 1)]
    for number, (site, value) in enumerate(zip(sites, segments, strict=False)):
        observed += [grade(value, site, number), MEAN_SUBSCORE.finding(1.0, site, timeline=[point(number, value)])]
    observed += [LESION.finding(name, number=n, evidence=[frame(10 + n)]) for n, name in enumerate(polyps, start=1)]
    codes = enumerate(("K51", "K63.5", "K51.2", "K57.3"), start=1)
    observed += [SUGGESTION.finding(code, number=rank, score=0.5, evidence=[frame(0)]) for rank, code in codes]
    return derive(observed, {}, ["histology"])


def prepared(estimates):
    """A colon of Mayo 1 throughout, with these Boston estimates."""
    return derive(
        colonoscopy([1] * len(estimates))
        + [
            BOSTON.finding(value, site, reason=None if value else "in doubt", model="boston")
            for site, value in zip(SEGMENTS, estimates, strict=False)
        ],
        {},
    )


def capsule(mean, thirds):
    site, seen = Site.WHOLE_RECORDING, [frame(1)]
    observed = [
        cleansing.MEAN_SCORE.finding(mean, site, evidence=seen),
        cleansing.BY_MEAN.finding(mean >= 2.95, site, evidence=seen),
        *(cleansing.THIRD_GRADE.finding(value, third) for value, third in zip(thirds, THIRDS, strict=True)),
    ]
    return derive(observed, {})


def capsule_stills(scores):
    frames = [cleansing.FRAME_SCORE.finding(score, number=n, evidence=[frame(n)]) for n, score in enumerate(scores, 1)]
    return derive([cleansing.ADEQUATE.finding(None, reason="too few"), *frames], {})


def values(findings, name):
    return [finding.value for finding in findings if finding.name == name and finding.value is not None]


def check_mayo(findings):
    overall, *segments = (finding.value for finding in SUBSCORE.among(findings))
    graded = [value for value in segments if value is not None]
    assert all(overall is not None and value <= overall for value in graded)
    if graded and overall > max(graded):
        assert "across the border" in str(findings[0].notes)
    named = [str(one.site) for one in SUBSCORE.among(findings)[1:] if overall and one.value == overall]
    assert [note.text for note in findings[0].notes if "Worst in" in note.text] == (
        [f"Worst in: {', '.join(named)}."] if named else []
    )
    if any(finding.is_corrected for finding in SUBSCORE.among(findings)):
        assert values(findings, "mean_subscore") == []
    codes, polyps = values(findings, "suggestion"), values(findings, "lesion")
    assert overall or not any(code.startswith("K51") for code in codes)
    assert polyps or "K63.5" not in codes
    assert all(("serrated" in str(one.notes)) == (one.value == "non-neoplastic") for one in LESION.among(findings))


def check_preparation(findings):
    estimates = {finding.site: finding.value for finding in BOSTON.among(findings)}
    for one in SUBSCORE.among(findings):
        warnings = [note for note in one.notes if "poorly prepared" in note.text]
        assert len(warnings) == (one.value in (0, 1) and estimates.get(one.site) == "0-1")
    overall = estimates.pop(Site.OVERALL)
    assert overall == "0-1" or "0-1" not in estimates.values()
    assert overall != "0-1" or set(estimates.values()) != {"2-3"}


def check_cleansing(findings):
    thirds, letters, means = (values(findings, name) for name in ("third_grade", "overall_grade", "mean_score"))
    if letters and thirds:
        totals = range(sum(thirds) + (3 - len(thirds)), sum(thirds) + 4 * (3 - len(thirds)) + 1)
        assert {"A" if total <= 5 else "B" if total <= 8 else "C" for total in totals} == set(letters)
    verdicts = {letter != "C" for letter in letters} | set(values(findings, "adequate_by_mean"))
    (adequate,) = cleansing.ADEQUATE.among(findings)
    if adequate.value is not None:
        assert verdicts | {mean >= 2.95 for mean in means} <= {adequate.value}
    elif letters:
        assert (verdicts, "borderline" in adequate.reason) == ({True, False}, True)
    if means and cleansing.FRAME_SCORE.among(findings):
        assert means == [round(fmean(values(findings, "frame_score")), 2)]


grades, thirds = st.one_of(st.integers(0, 3), st.none()), st.tuples(*[st.integers(1, 4)] * 3)
histologies = st.lists(st.sampled_from(["neoplastic", "non-neoplastic", "indeterminate"]), max_size=2)
estimates = st.sampled_from(["0-1", "2-3", None])
STUDIES = {
    "preparation": (st.builds(prepared, st.lists(estimates, min_size=1, max_size=3)), check_preparation),
    "colonoscopy": (st.builds(colonoscopy, st.lists(grades, max_size=3), grades, histologies), check_mayo),
    "capsule": (st.builds(capsule, st.sampled_from([1.5, 2.94, 2.95, 4.8]), thirds), check_cleansing),
    "capsule stills": (st.builds(capsule_stills, st.lists(st.integers(1, 5), min_size=1, max_size=3)), check_cleansing),
}


@pytest.mark.parametrize("study", STUDIES)
@settings(max_examples=600)
@given(data=st.data())
def test_no_contradiction_can_be_signed(study, data):
    studies, check = STUDIES[study]
    answers = data.draw(studies)
    check(answers)
    assert derive(answers, {}) == answers == [Finding.model_validate_json(one.model_dump_json()) for one in answers]
    decisions = {one.id: data.draw(st.just(ACCEPTED) | st.sampled_from(decisions_for(one))) for one in answers}
    corrections = {key: decision.value for key, decision in decisions.items() if decision.outcome == "corrected"}
    try:
        signed = derive(answers, decisions)
    except ContradictionError:
        event("refused")
        assert len(corrections) > 1  # Only the signer's own words can contradict each other.
        return
    check(signed)
    by_id = {finding.id: finding.value for finding in signed}
    assert {key: by_id.get(key) for key in corrections} == corrections
    answered = {finding.id: finding.value for finding in answers}
    assert all(finding.model is None for finding in signed if finding.value != answered[finding.id])
    assert not any(decisions[key] == REJECTED for key in by_id)


@pytest.mark.parametrize(
    ("segments", "whole", "decisions", "expected"),
    [
        ([1, 2, 3], None, {"rectum": to(1)}, [2, 1, 2, 1]),
        ([1, 2, 3], None, {"cecum": to(3)}, [3, 3, 2, 3]),
        ([1, 2, 3], None, {"overall": to(2)}, [2, 1, 2]),
        ([1, 1, 1], None, {"overall": to(3)}, [3]),
        ([1, 2, 2], 3, {"cecum": to(0)}, [3, 0, 2, 2]),
        ([1, 2, 2], 3, {"rectum": to(1)}, [2, 1, 2, 1]),
    ],
)
def test_the_overall_grade_follows_the_segments(segments, whole, decisions, expected):
    decided = {f"mayo.subscore.{site}": decision for site, decision in decisions.items()}
    assert values(derive(colonoscopy(segments, whole), decided), "subscore") == expected


@pytest.mark.parametrize(
    ("mean", "thirds", "adequate"), [(4, (4, 4, 1), None), (2, (1, 1, 1), None), (4, (1, 2, 1), True)]
)
def test_verdicts_that_disagree_give_none(mean, thirds, adequate):
    assert cleansing.ADEQUATE.among(capsule(mean, thirds))[0].value is adequate


def test_a_dirtier_third_does_not_settle_a_borderline_recording():
    signed = derive(capsule(2, (2, 2, 1)), {"cleansing.third_grade.last-third": to(2)})
    assert (values(signed, "overall_grade"), values(signed, "adequate")) == (["B"], [])


def decided(answers, **changes):
    return {answer.id: ACCEPTED for answer in answers} | {f"mayo.subscore.{site}": one for site, one in changes.items()}


def test_a_correction_follows_its_segment_through_a_new_name():
    then, now = colonoscopy([1, 3]), colonoscopy([1, 3], sites=(Site.CECUM, Site.RECTUM))
    carried = carry_over(decided(then, **{"sigmoid-colon": to(2)}), then, now)
    assert (values(derive(now, carried.decisions), "subscore"), carried.changed) == ([2, 1, 2], {})


def test_a_correction_of_the_whole_study_reaches_the_segment_that_now_has_its_frames():
    then, now = colonoscopy(whole=3), colonoscopy([3], sites=[Site.RECTUM])
    then[0] = then[0].model_copy(update={"evidence": now[0].evidence})
    carried = carry_over(decided(then, overall=to(1)), then, now)
    assert values(derive(now, carried.decisions), "subscore") == [1, 1]


def test_a_correction_that_loses_its_segment_must_be_made_again():
    then, now = colonoscopy([1, 3]), [grade(3, Site.OVERALL, 1)]
    carried = carry_over(decided(then, **{"sigmoid-colon": to(2)}), then, now)
    assert (carried.decisions, list(carried.changed)) == ({}, [OVERALL])


@pytest.mark.parametrize(("late", "carried_on"), [(0.2, True), (2.8, False)])
def test_a_late_picture_puts_a_correction_in_doubt_only_if_it_looks_worse(late, carried_on):
    then = [grade(3, Site.OVERALL, 1, timeline=[point(1, 2.9)])]
    now = [grade(3, Site.OVERALL, 1, timeline=[point(1, 2.9), point(1, late, uid="2")])]
    assert carry_over({OVERALL: to(1)}, then, now).decisions == ({OVERALL: to(1)} if carried_on else {})


def test_a_polyp_keeps_its_id_when_another_frame_is_its_clearest_and_never_takes_its_neighbours():
    left, right = [(0.1, 0.1), (0.3, 0.1), (0.2, 0.3)], [(0.7, 0.1), (0.9, 0.1), (0.8, 0.3)]
    then = [LESION.finding("neoplastic", evidence=[frame(5, outline=left)])]
    now = [
        LESION.finding("neoplastic", evidence=[frame(6, outline=one), frame(5, outline=one)]) for one in (right, left)
    ]
    assert [finding.id == then[0].id for finding in with_earlier_ids(now, then)] == [False, True]
