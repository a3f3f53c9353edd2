"""The starter models through the whole pipeline. They were trained on these pictures: no figure comes from here."""

import cv2
import numpy as np
import pytest
from pydicom import uid
from sklearn.datasets import load_sample_images

from tests.support import objects
from tests.support.findings import SIZE, held, stills, subscore
from tests.support.requirements import real


def test_stills_take_the_worst_and_cite_it(analyze, severe, healthy):
    datasets = [objects.still(healthy), objects.still(severe), objects.still(healthy)]
    finding = subscore(analyze(*datasets))
    assert finding.value == 3
    assert [evidence.sop_instance_uid for evidence in finding.evidence] == [datasets[1].SOPInstanceUID]
    assert sum(finding.probabilities.values()) == pytest.approx(1, abs=0.001)
    assert finding.at_least["1"] >= finding.at_least["2"] >= finding.at_least["3"] > 0.5


def test_a_healthy_colon_is_grade_0(analyze):
    assert subscore(analyze(*stills(real("findings", finding="bbps-2-3")))).value == 0


def test_a_short_severe_stretch_decides_and_the_mean_stands_beside_it(analyze, severe, healthy):
    findings = analyze(objects.film(held(healthy, 20) + held(severe, 15) + held(healthy, 20)))
    finding = subscore(findings)
    assert finding.value == 3
    assert sum(100 < evidence.frame <= 175 for evidence in finding.evidence) >= 2
    assert next(finding.value for finding in findings.findings if finding.name == "mean_subscore") < 1.3
    assert [point.value > 2 for point in finding.timeline] == [False] * 4 + [True] * 3 + [False] * 4


def test_one_odd_window_does_not_decide_and_is_mentioned(analyze, severe, healthy):
    finding = subscore(analyze(objects.film(held(healthy, 10) + held(severe, 5) + held(healthy, 10))))
    assert finding.value == 0
    assert any("scored higher" in note.text for note in finding.notes)


def test_the_one_sharp_second_of_a_window_is_found(analyze, severe):
    blurred = cv2.GaussianBlur(severe, (0, 0), 14)
    findings = analyze(objects.film(held(blurred, 4) + held(severe, 1) + held(blurred, 5)))
    assert [20 < evidence.frame <= 25 for evidence in subscore(findings).evidence] == [True]
    assert next(finding.value for finding in findings.findings if finding.name == "readable_share") == 50


def test_unreadable_video_is_not_assessable(analyze):
    finding = subscore(
        analyze(objects.film([objects.load(path, SIZE) for path in real("readability", 9, readable="0")], 1))
    )
    assert finding.value is None


def test_dye_and_enhanced_light_are_not_graded(analyze):
    pictures = real("findings", 3, finding="dyed-resection-margins") + real("readability", 3, view="enhanced-light")
    finding = subscore(analyze(*stills(pictures)))
    assert (finding.value, "white light" in finding.reason) == (None, True)


def test_polyps_are_not_inflammation(analyze):
    assert subscore(analyze(*stills(real("histology", 6, histology="neoplastic")))).value == 0


@pytest.mark.parametrize(
    ("dataset", "labels", "examination"),
    [("findings", {"organ": "upper"}, "gastroscopy"), ("capsule", {"bleeding": "1"}, "capsule")],
)
def test_other_endoscopies_get_no_mayo_score(analyze, dataset, labels, examination):
    findings = analyze(*stills(real(dataset, 8, **labels)))
    assert findings.examination == examination
    assert all(finding.value is None for finding in findings.findings if finding.analyzer == "mayo")


def report_page():
    page = np.full((900, 640, 3), 255, np.uint8)
    for line in range(12):
        cv2.putText(page, "Findings: the colon was examined to the cecum.", (30, 40 + 30 * line), 2, 0.6, (0, 0, 0))
    page[500:760, 40:300] = cv2.resize(objects.drawn_colon(), (260, 260))
    return page


JUNK = {
    "black": np.zeros((480, 640, 3), np.uint8),
    "pink": np.full((480, 640, 3), (215, 120, 110), np.uint8),
    "noise": np.random.default_rng(0).integers(256, size=(480, 640, 3), dtype=np.uint8),
    "bars": np.repeat(np.uint8([[[r, g, b] for g in (191, 0) for r in (191, 0) for b in (191, 0)]] * 480), 80, axis=1),
    "page": report_page(),
    "temple": load_sample_images().images[0],
    "flower": load_sample_images().images[1],
}


@pytest.mark.parametrize("declared", [None, "colonoscopy"])
@pytest.mark.parametrize("name", JUNK)
def test_junk_gets_no_score_even_in_a_declared_colonoscopy(analyze, name, declared):
    findings = analyze(objects.still(JUNK[name], StudyDescription="Colonoscopy"), examination=declared)
    assert findings.examination == "other"
    assert [finding.value for finding in findings.findings] == [None]


def test_another_modality_gets_no_score_whatever_it_shows(analyze):
    assert subscore(analyze(objects.still(Modality="CT"))).value is None


def test_a_broken_object_is_named_and_the_rest_is_graded(analyze):
    broken = objects.video(b"not a video" * 50, 5, 64, 64)
    findings = analyze(objects.still(), broken)
    assert subscore(findings).value is not None
    assert [problem.sop_instance_uid for problem in findings.problems] == [broken.SOPInstanceUID]


@pytest.fixture(scope="module")
def moderate():
    return objects.load(real("colitis", 9, mayo="2")[2], SIZE)


VIDEO_FORMS = {
    "h264 in a transport stream, with audio, in fragments": (uid.MPEG4HP41F, 9, {"container": "mpegts", "audio": True}),
    "h264 interlaced": (uid.MPEG4HP41BD, 1, {"flags": "+ildct+ilme"}),
    "h264 with one key frame": (uid.MPEG4HP422D, 1, {"g": "9999", "sc_threshold": "0"}),
    "h264 at a varying rate": (uid.MPEG4HP41, 1, {"times": [index * index / 25 for index in range(1, 13)], "bf": "0"}),
    "mpeg-2": (uid.MPEG2MPML, 1, {"codec": "mpeg2video", "container": "mpegts"}),
    "hevc main": (uid.HEVCMP51, 2, {"codec": "libx265"}),
    "hevc main 10": (uid.HEVCM10P51, 2, {"codec": "libx265", "pix_fmt": "yuv420p10le"}),
}


@pytest.mark.parametrize("form", [*VIDEO_FORMS, "multi-frame jpeg", "jpeg-ls", "jpeg 2000", "rle"])
def test_the_same_picture_gives_the_same_grade_in_every_form(analyze, moderate, form):
    if form in VIDEO_FORMS:
        syntax, fragments, options = VIDEO_FORMS[form]
        dataset = objects.video(objects.encode([moderate] * 12, 25, **options), 12, *SIZE[::-1], syntax, fragments)
    elif form == "multi-frame jpeg":
        dataset = objects.jpeg_frames([moderate] * 12, FrameTime=40)
    else:
        dataset = objects.still(moderate)
        dataset.compress(
            {"jpeg-ls": uid.JPEGLSLossless, "jpeg 2000": uid.JPEG2000Lossless, "rle": uid.RLELossless}[form]
        )
    plain, findings = subscore(analyze(objects.still(moderate))), analyze(dataset)
    assert not findings.problems
    assert subscore(findings).value == plain.value == 2
    assert subscore(findings).at_least == pytest.approx(plain.at_least, abs=0.15)
