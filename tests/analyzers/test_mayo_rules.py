import pytest
from hypothesis import given
from hypothesis import strategies as st

from analyzers.mayo.rules import Severity, worst_confident, worst_run

severities = st.lists(st.floats(0, 1), min_size=3, max_size=3).map(lambda p: Severity(tuple(sorted(p, reverse=True))))


def sure(*grades):
    return [Severity(tuple(0.97 if grade >= k else 0.02 for k in (1, 2, 3)), (i,)) for i, grade in enumerate(grades)]


@pytest.mark.parametrize(
    ("windows", "grade"),
    [([0] * 50 + [3] * 3 + [0] * 50, 3), ([0, 0, 3, 0, 0], 0), ([1, 1, 2, 2, 3, 1], 2), ([2], 2), ([2, 2], 2)],
)
def test_video_takes_the_worst_run_of_three(windows, grade):
    assert worst_run(sure(*windows)).grade == grade


def test_the_run_names_its_frames():
    assert worst_run(sure(0, 0, 3, 3, 3, 0, 0)).frames in {(1, 2, 3), (2, 3, 4), (3, 4, 5)}


def test_two_windows_far_apart_give_no_grade():
    assert worst_run(sure(0, 3)).is_scattered


def test_a_doubtful_still_does_not_outrank_a_confident_one():
    assert worst_confident([*sure(1), Severity((0.99, 0.55, 0.0))]).grade == 1


def test_a_still_without_a_grade_does_not_take_the_grade_from_its_like():
    assert not worst_confident([*sure(0), Severity((0.45, 0.4, 0.1))]).is_scattered


def test_a_still_that_is_surely_inflamed_is_not_hidden_by_a_healthy_one():
    assert worst_confident([*sure(0), Severity((0.99, 0.95, 0.55))]).grade >= 2


@given(st.lists(severities, min_size=1, max_size=12))
def test_an_aggregate_is_a_distribution_within_the_range_of_its_frames(frames):
    for result in (worst_run(frames), worst_confident(frames)):
        assert min(result.probabilities) >= 0
        assert sum(result.probabilities) == pytest.approx(1)
        assert min(frame.grade for frame in frames) <= result.grade <= max(frame.grade for frame in frames)


@given(st.lists(severities, min_size=3, max_size=8), st.lists(severities, max_size=5), st.lists(severities, max_size=5))
def test_more_video_around_a_stretch_never_lowers_its_grade(stretch, before, after):
    assert worst_run(before + stretch + after).grade >= worst_run(stretch).grade


@given(st.lists(severities, min_size=2, max_size=8), severities, st.integers(0, 8))
def test_one_odd_frame_never_raises_a_video_above_all_its_other_frames(frames, odd, place):
    assert worst_run([*frames[:place], odd, *frames[place:]]).grade <= max(frame.grade for frame in frames)


@given(st.lists(severities, min_size=1, max_size=8))
def test_stills_are_never_graded_below_what_a_plainly_inflamed_one_shows(stills):
    assert all(worst_confident(stills).grade >= still.sure_grade for still in stills if still.at_least[0] > 0.9)


@pytest.mark.parametrize(
    ("probability", "inflamed", "healthy", "grade"),
    [(0.8, 1, 1, 1), (0.8, 1, 9, 0), (0.8, 3, 7, 1), (0.95, 1, 9, 1), (0.95, 1, 39, 0), (0.99, 1, 39, 1)],
)
def test_a_lone_inflamed_still_must_be_surer_in_a_long_study(probability, inflamed, healthy, grade):
    assert worst_confident([Severity((probability, 0.1, 0))] * inflamed + sure(*[0] * healthy)).grade == grade
