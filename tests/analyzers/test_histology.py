import cv2
import numpy as np
import pytest

from analyzers.media.mucosa import Mucosa
from analyzers.media.sources import Source, sources_at
from analyzers.polyps import patch_method
from analyzers.polyps.analysis import decide
from analyzers.polyps.models import Opinion
from analyzers.polyps.patch_method import Region
from analyzers.request import Request
from tests.support import objects
from tests.support.findings import held, named, stills, values
from tests.support.requirements import data, real


def textured(side=384):
    return np.random.default_rng(0).integers(90, 200, (side, side, 3), dtype=np.uint8)


def test_patches_are_128_pixels_at_a_stride_of_32_and_half_lesion():
    lesion = np.zeros((384, 384), bool)
    lesion[:, :192] = True
    region = Region(textured(), lesion)
    assert region.lesion_patches() == [(top, left) for top in range(0, 257, 32) for left in range(0, 129, 32)]
    assert {left for _, left in region.background_patches()} == {192, 224, 256}


@pytest.mark.parametrize(
    ("channel", "level", "rows", "usable"),
    [
        (0, 49, 12, True),
        (0, 49, 13, False),
        (0, 50, 128, True),
        (1, 251, 6, True),
        (1, 251, 7, False),
        (1, 250, 128, True),
    ],
)
def test_blackout_and_halation_rules(channel, level, rows, usable):
    picture = textured(128)
    picture[:rows, :, channel] = level
    assert Region(picture, np.ones((128, 128), bool)).is_usable((0, 0)) == usable


def test_focus_rule():
    lesion = np.ones((384, 384), bool)
    assert Region(textured(), lesion).is_in_focus((0, 0))
    assert not Region(cv2.GaussianBlur(textured(), (0, 0), 5), lesion).is_in_focus((0, 0))


def test_a_lesion_smaller_than_a_patch_is_enlarged():
    lesion = np.zeros((448, 448), bool)
    lesion[200:240, 200:240] = True
    mucosa = Mucosa(textured(448), np.ones_like(lesion), (0, 0, 448, 448), textured(448), (448, 448))
    assert len(Region.around(mucosa, lesion).lesion_patches()) >= 9


@pytest.mark.parametrize(
    ("labels", "winner"),
    [
        (["HGD", "HGD", "HGD", "SMd", "SMd"], "SMd"),
        (["background"] * 4 + ["HGD"], None),
        ([patch_method.BLURRED_LESION] * 4 + ["HGD"], "HGD"),
        ([patch_method.BLURRED_LESION] * 5, None),
    ],
)
def test_overlap_chooses_and_not_the_count_of_patches(labels, winner):
    classes = ["HGD", "SMd", "background", patch_method.BLURRED_LESION]
    corners = [(0, 0), (0, 32), (32, 0), (256, 256), (256, 0)]
    probabilities = np.eye(4)[[classes.index(label) for label in labels]]
    assert (
        patch_method.judge(Region(textured(), np.ones((384, 384), bool)), corners, probabilities, classes)[0] == winner
    )


def test_frames_that_disagree_give_indeterminate():
    opinions = [Opinion("a", {"a": 0.99, "b": 0.01})] * 2 + [Opinion("b", {"a": 0.02, "b": 0.98})]
    assert (decide(opinions[:2], 0.8)[0], decide(opinions, 0.8)[0]) == ("a", "indeterminate")


def mask_of(path):
    return path.parent.parent / "masks" / f"{path.stem}.png"


def overlap(outline, mask):
    drawn = (
        cv2.fillPoly(np.zeros(mask.shape, np.uint8), [(np.array(outline) * mask.shape[::-1]).astype(np.int32)], 1) > 0
    )
    return (drawn & mask).sum() / (drawn | mask).sum()


@pytest.mark.parametrize("histology", ["neoplastic", "non-neoplastic"])
def test_polyps_are_outlined_where_the_endoscopists_drew_them(analyze, histology):
    paths = real("histology", 8, histology=histology)
    datasets = stills(paths)
    masks = {
        still.SOPInstanceUID: objects.load(mask_of(path)).any(axis=2)
        for still, path in zip(datasets, paths, strict=True)
    }
    findings = analyze(*datasets)
    lesions = [
        f
        for f in named(findings, "lesion")
        if overlap(f.evidence[0].outline, masks[f.evidence[0].sop_instance_uid]) > 0.4
    ]
    calls = [lesion.value for lesion in lesions]
    assert len(calls) >= 6 and calls.count(histology) >= 3
    assert len(calls) - calls.count(histology) - calls.count("indeterminate") <= 1
    assert all(("serrated" in str(lesion.notes)) == (lesion.value == "non-neoplastic") for lesion in lesions)
    assert values(findings, "suggestion") == ["K63.5"]


def test_a_given_mask_is_used_in_place_of_the_search(pipeline, tmp_path, healthy):
    source, mask = objects.source(objects.still(healthy), tmp_path), np.zeros(healthy.shape[:2], np.uint8)
    cv2.imwrite(tmp_path / "mask.png", cv2.circle(mask, (200, 120), 45, 1, -1))
    findings = pipeline.analyze(Request("1.2.3", [source], masks={source.uid: tmp_path / "mask.png"})).findings
    (lesion,) = named(findings, "lesion")
    assert overlap(lesion.evidence[0].outline, mask > 0) > 0.9


def test_a_polyp_in_enhanced_light_is_indeterminate(analyze):
    lesions = named(analyze(*stills(real("readability", 8, view="enhanced-light"))), "lesion")
    assert lesions
    assert {(lesion.value, "enhanced light" in lesion.notes[0].text) for lesion in lesions} == {("indeterminate", True)}


def test_one_polyp_through_a_video_is_one_lesion(pipeline):
    source = Source(data() / "videos/adenoma_06_WL.mp4", objects.video(b"00", 175, 576, 768), "video")
    (lesion,) = named(pipeline.analyze(Request("1.2.3", [source])).findings, "lesion")
    assert len(lesion.evidence) == 3


def test_two_polyps_far_apart_are_two_lesions(analyze, healthy):
    first, second = (objects.load(path, healthy.shape[1::-1]) for path in real("histology", 2, histology="neoplastic"))
    assert len(named(analyze(objects.film(held(first, 10) + held(healthy, 15) + held(second, 10))), "lesion")) == 2


def test_a_polyp_in_a_single_frame_is_not_reported_and_none_is_excluded(analyze, healthy):
    frames = held(healthy, 5)
    frames[13] = objects.load(real("histology", 1, histology="neoplastic")[0], healthy.shape[1::-1])
    findings = analyze(objects.film(frames))
    assert named(findings, "lesion") == []
    assert any("excludes none" in note for note in findings.notes)


def test_a_plain_polyp_in_unreadable_video_is_reported_without_a_histology(pipeline):
    findings = pipeline.analyze(Request("1.2.3", sources_at(data() / "sequences/sequence_22.mp4"))).findings
    (lesion,) = named(findings, "lesion")
    assert (lesion.value, "too blurred" in str(lesion.notes)) == ("indeterminate", True)
