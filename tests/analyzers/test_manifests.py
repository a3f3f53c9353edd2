import numpy as np
import pytest
from PIL import Image

from analyzers.datasets.manifest import read_manifest, with_folds
from analyzers.datasets.picking import Picker
from analyzers.errors import ManifestError
from analyzers.findings import Site
from analyzers.media.frames import resize_mask
from analyzers.media.pictures import read_mask, read_picture
from analyzers.progress import no_progress
from analyzers.training.features import Workspace
from analyzers.training.run import recipe_of, train
from analyzers.validation.tasks import task_named
from tests.support import objects
from tests.support.findings import captioned, held
from tests.support.requirements import real


def rows_of(path, task="mayo"):
    return read_manifest(path, recipe_of(task).labels, task)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def test_a_manifest_as_a_spreadsheet_saves_it(tmp_path):
    touch(tmp_path, *(f"x/{name}.png" for name in "abcde"))
    (tmp_path / "clean.csv").write_text("file,label,segment\n" + "".join(f"x/{n}.png,1,rectum\n" for n in "abcde"))
    labels = dict(zip("abcde", ["1", "1,0", "1.0", "Mayo 1", "MES1"], strict=True))
    (tmp_path / "saved.csv").write_text(
        "\ufeffMy study;\r\nFile;Label;SEGMENT\r\n;\r\n"
        + "".join(f'"x\\{n}.png"; {labels[n]};Rectum\r\n' for n in labels)
    )
    saved, clean = (with_folds(rows_of(tmp_path / name), tmp_path) for name in ("saved.csv", "clean.csv"))
    assert saved == clean


@pytest.mark.parametrize(
    ("rows", "named"),
    [
        ("a.png,4,g,0,", "line 2: the label '4'"),
        ("b.png,1,g,0,", "line 2: the file"),
        ("a.png,1,g,0,knee", "line 2: 'knee' is not the name of a segment"),
        ("a.png,1,g,0,\nc.png,1,G,1,", "line 3: the group 'g' is in two folds"),
        ("a.png,1,g,0,\nc.png,1,h,1,\na.png,1,i,2,", "line 4: the file .* is in two folds"),
    ],
)
def test_a_bad_manifest_is_named_before_training(tmp_path, rows, named):
    touch(tmp_path, "a.png", "c.png")
    (tmp_path / "manifest.csv").write_text(f"file,label,group,fold,segment\n{rows}\n")
    with pytest.raises(ManifestError, match=named):
        train("mayo", tmp_path / "manifest.csv", tmp_path / "model", Workspace(tmp_path, no_progress))


def test_copies_of_one_file_are_dealt_into_one_fold(tmp_path):
    touch(tmp_path, *(f"1/{number}.png" for number in range(20)))
    for number in range(20):
        (tmp_path / f"1/{number}-copy.png").write_text(f"1/{number}.png")
    assert len({(row.file.read_text(), row.fold) for row in with_folds(rows_of(tmp_path), tmp_path)}) == 20


def test_class_folders(tmp_path):
    touch(tmp_path, "Mayo 0/a.jpg", "2/b.JPG", "2/visit/c.png", "2/visit/d.png", "2/Thumbs.db", ".hidden/e.png")
    assert {(row.file.name, row.label) for row in rows_of(tmp_path)} == {("a.jpg", "0"), ("b.JPG", "2"), ("visit", "2")}


def test_limuc_is_grouped_by_patient_and_counted_once(tmp_path):
    touch(
        tmp_path,
        "patient_based_classified_images/7/Mayo 0/UC_patient_7_1.bmp",
        "patient_based_classified_images/7/Mayo 3/UC_patient_7_2.bmp",
        "train_and_validation_sets/Mayo 0/UC_patient_7_1.bmp",
        "test_set/Mayo 1/UC_patient_12_4.bmp",
    )
    assert sorted((row.label, row.group[-2:]) for row in rows_of(tmp_path)) == [("0", " 7"), ("1", "12"), ("3", " 7")]


def test_hyperkvasir_serves_three_tasks(tmp_path):
    touch(
        tmp_path / "labeled-images",
        "lower-gi-tract/pathological-findings/ulcerative-colitis-grade-1-2/a.jpg",
        "lower-gi-tract/pathological-findings/polyps/b.jpg",
        "upper-gi-tract/anatomical-landmarks/z-line/c.jpg",
    )
    assert [row.label for row in rows_of(tmp_path)] == ["1-2"]
    assert sorted(row.label for row in rows_of(tmp_path, "diagnosis")) == ["k51", "k63.5", "none"]
    assert [row.label for row in rows_of(tmp_path, "examination")] == ["colonoscopy", "colonoscopy", "gastroscopy"]


def picked(pipeline, folder, text, task="mayo"):
    (folder / "manifest.csv").write_text(text)
    return Picker(task, task_named(task).picking, pipeline.models, folder / "frames").pictures(
        rows_of(folder / "manifest.csv", task), no_progress
    )


def shows(example, picture):
    return np.abs(read_picture(example.file)[:, -picture.shape[1] :].astype(int) - picture).mean() < 8


def test_readable_frames_of_a_segment_inherit_its_grade(pipeline, tmp_path, healthy, severe):
    parts = [(healthy, "Cecum", 10), (healthy // 40, "Rectum", 5), (severe, "Rectum", 10)]
    frames = [frame for picture, name, seconds in parts for frame in held(captioned(picture, name), seconds)]
    (tmp_path / "v.mp4").write_bytes(objects.encode(frames))
    text = "file,label,segment,start,end\nv.mp4,0,cecum,,\nv.mp4,3,rectum,,\nv.mp4,1,sigmoid,,\nv.mp4,2,,0:20,0:25\n"
    pictures, empty = picked(pipeline, tmp_path, text)
    assert [(found.label, found.segment) for found in pictures] == [("0", Site.CECUM)] * 2 + [
        ("3", Site.RECTUM)
    ] * 2 + [("2", None)]
    assert all(shows(found, healthy if found.label == "0" else severe) for found in pictures)
    assert empty == [f"{tmp_path / 'manifest.csv'}, line 4"]


def test_the_sites_own_segment_names_count_in_the_manifest_and_on_the_screen(pipeline, tmp_path, healthy, severe):
    frames = held(captioned(healthy, "Blinddarm"), 5) + held(captioned(severe, "Mastdarm"), 5)
    (tmp_path / "v.mp4").write_bytes(objects.encode(frames))
    assert len(picked(pipeline, tmp_path, "file,label,segment\nv.mp4,3,rectum\n")[0]) == 2  # Now in the cache.
    (tmp_path / "manifest.csv").write_text("file,label,segment\nv.mp4,3,Mastdarm\n")
    names = {Site.CECUM: ["Blinddarm"], Site.RECTUM: ["Mastdarm"]}
    rows = read_manifest(tmp_path / "manifest.csv", recipe_of("mayo").labels, "mayo", names)
    (found,), _ = Picker("mayo", task_named("mayo").picking, pipeline.models, tmp_path / "frames", names).pictures(
        rows, no_progress
    )
    assert (found.segment, shows(found, severe)) == (Site.RECTUM, True)


def test_two_segments_of_a_video_that_names_none_are_ambiguous(pipeline, tmp_path, healthy):
    (tmp_path / "v.mp4").write_bytes(objects.encode(held(healthy, 5)))
    with pytest.raises(ManifestError, match=r"line 2: v\.mp4: no segment is named"):
        picked(pipeline, tmp_path, "file,label,segment\nv.mp4,0,cecum\nv.mp4,3,rectum\n")


def test_a_study_folder_is_grouped_by_patient_and_its_kind_is_recognized(pipeline, tmp_path, severe):
    for picture in (severe, severe // 40):
        objects.save(objects.still(picture), tmp_path / "study")
    (found,), _ = picked(pipeline, tmp_path, "file,label\nstudy,K51\n", "diagnosis")
    assert (found.group, found.examination, shows(found, severe)) == ("pid-4711", "colonoscopy", True)
    objects.save(objects.still(severe, PatientID="OTHER"), tmp_path / "study")
    with pytest.raises(ManifestError, match="objects of 2 patients"):
        rows_of(tmp_path / "manifest.csv", "diagnosis")


def test_a_polyp_without_a_mask_is_outlined(pipeline, tmp_path):
    polyp = real("histology", 1, histology="neoplastic")[0]
    Image.fromarray(captioned(objects.load(polyp))).save(tmp_path / "p.png")
    (found,), _ = picked(pipeline, tmp_path, "file,label\np.png,LGD\n", "histology")
    truth = np.pad(read_mask(polyp.parents[1] / "masks" / f"{polyp.stem}.png"), ((0, 0), (240, 0)))
    drawn = resize_mask(read_mask(found.mask), *truth.shape[::-1])
    assert (truth & drawn).sum() / (truth | drawn).sum() > 0.3
