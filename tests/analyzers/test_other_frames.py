"""Frames that are not endoscopy, and examinations that follow a capsule's frames."""

import io

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data

from analyzers.findings import Site
from analyzers.frames.candidates import CandidateFrame
from analyzers.frames.spot_checks import spots
from analyzers.media.frames import Frame, resize
from analyzers.media.pictures import read_picture
from analyzers.media.sources import Source
from analyzers.request import Request
from tests.support import objects
from tests.support.findings import SIZE, capsule_frames, named, subscore, values

A_WINDOW_EACH = {"FrameTime": 5000}


def face(size=SIZE):
    return objects.load(get_sample_data("grace_hopper.jpg", asfileobj=False), size)


@pytest.fixture
def analysis_of(pipeline, tmp_path):
    return lambda *datasets: pipeline.analyze(Request("1.2.3", [objects.source(one, tmp_path) for one in datasets]))


def shows_only_endoscopy(pipeline, analysis):
    jpegs = [*analysis.timeline_pictures.values()]
    jpegs += {analysis.pictures[seen.picture] for found in analysis.findings.findings for seen in found.evidence}
    frames = (Frame(1, None, lambda jpeg=jpeg: read_picture(io.BytesIO(jpeg))) for jpeg in jpegs)
    return bool(jpegs) and all(CandidateFrame("", frame, pipeline.models).is_endoscopy for frame in frames)


def test_only_endoscopy_has_a_picture_on_the_timeline(pipeline, analysis_of, severe, healthy):
    analysis = analysis_of(objects.jpeg_frames([face(), severe, healthy, face()], **A_WINDOW_EACH))
    grade = subscore(analysis.findings)
    assert [point.has_picture for point in grade.timeline] == [False, True, True, False]
    assert {point.picture for point in grade.timeline} == {None, *analysis.timeline_pictures}
    assert shows_only_endoscopy(pipeline, analysis)


def test_a_study_without_endoscopy_keeps_no_picture(analysis_of):
    analysis = analysis_of(objects.still(face()))
    assert (analysis.pictures, analysis.timeline_pictures) == ({}, {})


@pytest.mark.parametrize("count", [8, 60])
def test_what_a_capsule_filmed_outside_the_body_is_never_shown(pipeline, analysis_of, count):
    frames = capsule_frames(clean=count)
    outside = face(frames[0].shape[1::-1])
    frames[3:5] = frames[-1:] = [outside] * 2
    analysis = analysis_of(objects.jpeg_frames(frames, FrameTime=500))
    assert shows_only_endoscopy(pipeline, analysis)
    assert len(values(analysis.findings, "frame_score")) == (5 if count == 8 else 0)


def capsule(count):
    return [resize(frame, *SIZE) for frame in capsule_frames(clean=count)]


def test_a_colonoscopy_after_frames_like_a_capsules_is_graded(analyze, healthy, severe):
    findings = analyze(objects.jpeg_frames(capsule(20) + [healthy] * 5 + [severe] * 3, **A_WINDOW_EACH))
    assert (findings.examination, subscore(findings, Site.OVERALL).value) == ("colonoscopy", 3)
    assert [point.frame for point in subscore(findings).timeline if point.value] == list(range(21, 29))
    assert len(named(findings, "frame_score")) == 20


def test_a_short_stretch_within_a_capsule_recording_is_named(analyze, severe):
    findings = analyze(objects.jpeg_frames(capsule(24) + [severe] * 3 + capsule(12), **A_WINDOW_EACH))
    stretch, unchecked = findings.notes
    assert (findings.examination, "shown in 3 of" in stretch, "at 2:00." in stretch) == ("capsule", True, True)
    assert "of its 39 five-second windows. Up to 2 in a row" in unchecked
    points = named(findings, "mean_score")[0].timeline
    assert [point.frame for point in points if not point.has_picture] == [25]


def test_a_still_from_other_equipment_among_a_capsules_is_named(analyze, severe, monkeypatch):
    monkeypatch.setattr("analyzers.frames.examination._CAPSULE_STILLS", 5)
    pictures = [*capsule_frames(clean=5), severe, *capsule_frames(clean=5)]
    sent = [objects.still(picture, InstanceNumber=number) for number, picture in enumerate(pictures, start=1)]
    assert f"first in object {sent[5].SOPInstanceUID}." in analyze(*sent).notes[0]


@pytest.mark.parametrize(("announced", "most"), [(50_000, 101), (1, 400)])
def test_a_whole_capsule_recording_needs_few_checks(tmp_path, monkeypatch, announced, most):
    frames = [Frame(number + 1, number / 2, np.empty) for number in range(50_000)]
    monkeypatch.setattr(Source, "frames", lambda source, skim: iter(frames))
    source = Source(tmp_path, objects.still(NumberOfFrames=announced), "video")
    found = list(spots([source], (0, 19), pytest.fail))
    assert [place for spot in found for place in (*spot.passed, spot.place)] == [(0, n) for n in range(20, 5000)]
    assert len(found) <= most
