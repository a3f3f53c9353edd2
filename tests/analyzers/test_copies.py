import numpy as np
import pytest
from pydicom.encaps import encapsulate

from analyzers.frames.copies import distinct
from analyzers.media.sources import Source
from analyzers.progress import no_progress
from analyzers.request import Request
from tests.support import objects
from tests.support.findings import captioned, held, subscore

UID = "1.2.3.4"
ONE = {"SOPInstanceUID": UID}
ELSEWHERE = ONE | {"SeriesInstanceUID": "1.2.3.2"}
MILD, INFLAMED = objects.drawn_colon(0.1), objects.drawn_colon(0.9)


@pytest.fixture
def sources(tmp_path):
    return lambda *datasets: [objects.source(dataset, tmp_path) for dataset in datasets]


def kept(sources):
    """The places of those that are analyzed."""
    paths = [source.path for source in sources]
    return [paths.index(source.path) for source in distinct(sources, no_progress)[0]]


def cut(source):
    source.path.write_bytes((content := source.path.read_bytes())[: len(content) * 2 // 3])
    return source


def jpeg_still(picture, **attributes):
    return objects.jpeg_frames([picture], **attributes)


def garbage(**attributes):
    dataset = jpeg_still(MILD, **attributes)
    dataset.PixelData = encapsulate([b"no picture" * 300])
    return dataset


@pytest.mark.parametrize("severe_first", [True, False])
def test_every_picture_under_one_uid_is_graded(pipeline, sources, severe, healthy, severe_first):
    first, second = (severe, healthy) if severe_first else (healthy, severe)
    sent = sources(objects.still(first, **ONE), objects.still(second, **ELSEWHERE), jpeg_still(first, **ONE))
    analysis = pipeline.analyze(Request("1.2.3", sent))
    grade = subscore(analysis.findings)
    assert (grade.value, grade.evidence[0].sop_instance_uid) == (3, UID if severe_first else f"{UID}#2")
    assert [point.sop_instance_uid for point in grade.timeline] == [UID, f"{UID}#2"]
    assert (len(analysis.timeline_pictures), analysis.findings.problems) == (2, [])
    assert f"2 different objects share the SOP Instance UID {UID}" in analysis.findings.notes[0]
    assert [source.uid for source in sent] == [UID] * 3


def test_a_mask_is_not_laid_over_another_picture_of_its_uid(analyze, tmp_path):
    findings = analyze(objects.still(MILD, **ONE), objects.still(INFLAMED, **ONE), masks={UID: tmp_path / "mask.png"})
    assert (findings.problems, "was not used" in findings.notes[1]) == ([], True)


def test_copies_count_once_and_need_no_note(sources):
    sent = sources(objects.still(**ONE), objects.still(**ELSEWHERE), jpeg_still(INFLAMED, **ELSEWHERE))
    assert distinct(sent, no_progress) == (sent[:1], [])


@pytest.mark.parametrize(
    "other",
    [
        captioned(np.roll(INFLAMED, 2, axis=1), "Rectum"),
        captioned(INFLAMED, "Cecum"),
        captioned(np.clip(INFLAMED * [1.1, 1, 1], 0, 255).astype(np.uint8), "Rectum"),
    ],
)
def test_views_that_differ_a_little_are_both_kept(sources, other):
    assert kept(sources(objects.still(captioned(INFLAMED, "Rectum"), **ONE), objects.still(other, **ONE))) == [0, 1]


def test_videos_are_compared_to_their_end(sources):
    frames = held(MILD, 3)
    again = objects.video(objects.encode(frames, crf="23"), len(frames), 480, 480, **ONE)
    other = objects.film(frames[:10] + held(INFLAMED, 1), **ONE)
    assert kept(sources(objects.film(frames, **ONE), again, other)) == [0, 2]


@pytest.mark.parametrize(
    "make", [objects.still, jpeg_still, lambda picture, **more: objects.film(held(picture, 1), **more)]
)
def test_only_the_same_picture_in_the_same_series_replaces_a_truncated_one(sources, make):
    broken, whole, elsewhere = sources(make(INFLAMED, **ONE), make(INFLAMED, **ONE), make(INFLAMED, **ELSEWHERE))
    cut(broken)
    assert distinct([broken, whole], no_progress) == distinct([whole, broken], no_progress) == ([whole], [])
    assert (kept([broken, elsewhere]), kept([elsewhere, broken, whole])) == ([0, 1], [0])


@pytest.mark.parametrize("make", [objects.still, jpeg_still])
def test_a_truncated_picture_stays_named_beside_another_of_its_uid(sources, make):
    broken, other, whole = sources(make(INFLAMED, **ONE), make(MILD, **ONE), make(INFLAMED, **ONE))
    assert kept([cut(broken), other]) == [0, 1]
    assert kept([broken, other, whole]) == [2, 1]


def test_a_whole_copy_completes_the_study(analyze):
    frames = [MILD, INFLAMED]
    short = objects.jpeg_frames(frames[:1], NumberOfFrames=2, **ONE)
    assert analyze(short, objects.jpeg_frames(frames, **ONE), garbage(**ONE)).problems == []


def test_an_undecodable_still_of_a_device_that_repeats_one_uid_is_named(analyze):
    findings = analyze(objects.still(InstanceNumber=1, **ONE), garbage(InstanceNumber=2, **ONE))
    assert [problem.sop_instance_uid for problem in findings.problems] == [f"{UID}#2"]


def test_decoding_grows_with_the_copies_and_not_their_square(sources, monkeypatch):
    opened, frames = [], Source.frames
    monkeypatch.setattr(Source, "frames", lambda source: opened.append(source) or frames(source))
    # All have the same thumbnail, which is the worst case.
    alike = np.zeros((100, 256, 256, 3), np.uint8)
    for number, picture in enumerate(alike):
        picture[number // 10 * 6 :, number % 10 * 6 :][:4, :4] = 255
    assert (kept(sources(*map(objects.still, alike[:3]))), opened) == ([0, 1, 2], [])
    assert kept(sources(*(objects.still(picture, **ONE) for picture in alike))) == list(range(100))
    assert len(opened) < 20 * 100
