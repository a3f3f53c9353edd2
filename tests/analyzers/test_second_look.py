import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from analyzers.findings import Site
from analyzers.frames.analyzer import Examined
from analyzers.frames.samples import Sample
from analyzers.mayo.models import Graded
from analyzers.mayo.rules import Severity, worst_run
from analyzers.mayo.second_look import SecondLook
from tests.support import objects
from tests.support.findings import SIZE, held, named, subscore
from tests.support.requirements import real


def followed(windows):
    """Each window is a site, its first P(>= 1) and its best frame's. Returns the final ones, and those searched."""
    second_look, examined, searched = SecondLook(), [], []

    def graded(site, probability):
        return Examined(Sample(None, True, "", {}, site=site), {"mayo": Graded((probability, 0, 0), None)})

    for index, (site, first, best) in enumerate(windows):
        examined.append(window := graded(site, first))
        window.look_again = lambda index=index, site=site, best=best: searched.append(index) or graded(site, best)
        second_look.follow(window)
        assert sum(one.look_again is not None for one in examined) <= 8
    second_look.end_segment()
    assert not any(window.look_again for window in examined)
    return [window.measures["mayo"].at_least[0] for window in examined], searched


def grade(probabilities):
    return worst_run([Severity((probability, 0, 0)) for probability in probabilities]).grade


@given(st.lists(st.tuples(st.integers(1, 99), st.integers(-9, 9)), min_size=3, max_size=30))
def test_every_window_is_searched_once_at_most_and_the_grade_is_that_of_the_best_frames(windows):
    pairs = [(first / 100, (first + shift) / 100) for first, shift in windows]
    final, searched = followed([(Site.RECTUM, *pair) for pair in pairs])
    assert grade(final) == grade([best for _, best in pairs])
    assert len(searched) == len(set(searched))


def test_a_sure_window_beside_a_different_one_is_searched():
    def rectum(*pairs):
        return followed([(Site.RECTUM, *pair) for pair in pairs])[0]

    # The stretch begins or ends inside the middle window, whose best frame shows the other side.
    assert grade(rectum((0.02, 0.02), (0.98, 0.02), (0.98, 0.98))) == 0
    assert grade(rectum((0.02, 0.02), (0.02, 0.98), (0.98, 0.98))) == 1


def stretch(site, *probabilities):
    return [(site, probability, probability) for probability in probabilities]


def test_only_windows_that_can_change_their_own_segments_grade_are_searched():
    calm = stretch(Site.CECUM, 0.1, 0.2, 0.3, 0.1, 0.2)
    already_inflamed = stretch(Site.SIGMOID, 0.95, 0.95, 0.95, 0.5, 0.5, 0.5)
    assert followed(calm + already_inflamed + stretch(Site.RECTUM, 0.6))[1] == [11]


def test_doubt_waits_a_while_for_a_worse_run_that_ends_it():
    def searched(doubtful):
        return followed(stretch(Site.RECTUM, *[0.45] * doubtful, 0.95, 0.95, 0.95))[1]

    assert searched(5) == []
    assert len(searched(30)) > 10


def test_a_doubtful_window_is_graded_on_its_best_frame_as_in_the_exhaustive_mode(analyze, severe, monkeypatch):
    frames = held(cv2.GaussianBlur(severe, (0, 0), 1.2), 5)
    frames[13] = severe
    # Grain makes the first second's key frame the largest, and so the first choice.
    frames[0] = cv2.add(frames[0], np.random.default_rng(0).integers(0, 12, severe.shape, np.uint8))
    film = objects.film(frames)
    best = subscore(analyze(film, exhaustive=True))
    monkeypatch.setattr("analyzers.mayo.second_look._LONE_MARGIN", 0)
    assert subscore(analyze(film)).evidence[0].frame != best.evidence[0].frame
    monkeypatch.setattr("analyzers.mayo.second_look._LONE_MARGIN", 1)
    found = subscore(analyze(film))
    assert (found.evidence[0].frame, found.at_least) == (best.evidence[0].frame, best.at_least)


def test_a_frame_that_was_chosen_at_a_glance_is_graded_and_shown_without_its_text(analyze, severe, monkeypatch):
    named_frame = cv2.putText(severe.copy(), "SMITH JOHN", (90, 60), 0, 0.7, (255, 255, 255), 2, cv2.LINE_AA)
    frames = held(cv2.GaussianBlur(severe, (0, 0), 3), 5)
    frames[10] = named_frame
    frames[0] = cv2.add(frames[0], np.random.default_rng(0).integers(0, 30, severe.shape, np.uint8))
    monkeypatch.setattr("analyzers.mayo.second_look._LONE_MARGIN", 1)
    film = objects.film(frames)
    found, best = subscore(analyze(film)), subscore(analyze(film, exhaustive=True))
    assert (found.evidence[0].frame, found.at_least) == (11, best.at_least)


def test_a_polyp_that_the_first_frame_showed_is_not_lost(analyze, severe, monkeypatch):
    polyp = objects.load(real("histology", 1, histology="neoplastic")[0], SIZE)
    frames = held(polyp, 4) + held(severe, 1)
    monkeypatch.setattr("analyzers.mayo.second_look._LONE_MARGIN", 1)
    monkeypatch.setattr("analyzers.pipeline.best_frame", lambda candidates, first: candidates[-1])
    findings = analyze(objects.film(frames), examination="colonoscopy")
    assert subscore(findings).evidence[0].frame > 20
    assert max(cited.frame for cited in named(findings, "lesion")[0].evidence) <= 20
