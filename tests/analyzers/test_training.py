"""Each recipe learns from a few drawn pictures. Their figures prove the code, and say nothing of accuracy."""

import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread

from analyzers.errors import ManifestError, ModelError
from analyzers.models.folder import ModelChoice, load_model
from analyzers.progress import no_progress
from analyzers.training.features import Workspace
from analyzers.training.manifest import read_manifest
from analyzers.training.recipe import one_of
from analyzers.training.run import train
from conformance.validators import dciodvfy_errors
from tests.support import objects
from tests.support.node import endonode, parse
from tests.support.reports import coded_values, observations
from tests.support.requirements import real


def write_manifest(folder, rows):
    """Rows of picture, label, mask and further columns, dealt into three folds."""
    lines = ["file,label,fold,mask,examination"]
    for index, (picture, label, mask) in enumerate(rows):
        Image.fromarray(picture).save(folder / f"{index}.png")
        if mask is not None:
            Image.fromarray(mask).save(folder / f"{index}-mask.png")
        lines.append(f"{index}.png,{label},{index % 3},{'' if mask is None else f'{index}-mask.png'},colonoscopy")
    (folder / "manifest.csv").write_text("\n".join(lines))
    return folder / "manifest.csv"


def trained(task, folder, rows, recipe="default"):
    return train(
        task, write_manifest(folder, rows), folder / "model", Workspace(folder / "cache", no_progress), None, recipe
    )


def with_polyp(pattern, seed, colon=None):
    """A colon with a round polyp whose surface tells its class."""
    picture = (objects.drawn_colon(0.02 * (seed % 7)) if colon is None else colon).copy()
    random = np.random.default_rng(seed)
    mask = cv2.circle(np.zeros(picture.shape[:2], np.uint8), random.integers(170, 310, 2).tolist(), 56, 255, -1)
    down, across = np.mgrid[:480, :480] / random.uniform(1.5, 1.9)
    surfaces = [
        np.sin(down),
        np.sin(down / 3) * np.sin(across / 3),
        np.sin(np.hypot(down - 140, across - 140) / 2),
        random.normal(0, 0.6, (480, 480)),
    ]
    picture[mask > 0] = np.clip((205, 110, 95) + 28 * surfaces[pattern][..., None], 0, 255)[mask > 0]
    return picture, mask


def figure(card, name):
    return card.figures[name].value


def test_a_manifest_as_a_spreadsheet_saves_it(tmp_path):
    for name in "abcde":
        (tmp_path / f"{name}.png").touch()
    (tmp_path / "clean.csv").write_text("file,label\n" + "".join(f"{name}.png,1\n" for name in "abcde"))
    (tmp_path / "saved.csv").write_text(
        "\ufeffMy study;\r\nFile;Label\r\n;\r\n" + "".join(f'"{name}.png"; 1\r\n' for name in "abcde")
    )
    assert read_manifest(tmp_path / "saved.csv", one_of("1")) == read_manifest(tmp_path / "clean.csv", one_of("1"))


@pytest.mark.parametrize(
    ("rows", "named"),
    [
        ("a.png,4,g,0", "line 2: the label '4'"),
        ("b.png,1,g,0", "line 2: the file"),
        ("a.png,1,g,0\na.png,1,g,1", "two folds"),
    ],
)
def test_a_bad_manifest_is_named_before_training(tmp_path, rows, named):
    (tmp_path / "a.png").touch()
    (tmp_path / "manifest.csv").write_text(f"file,label,group,fold\n{rows}\n")
    with pytest.raises(ManifestError, match=named):
        train("mayo", tmp_path / "manifest.csv", tmp_path / "model", Workspace(tmp_path, no_progress))


def test_a_damaged_or_misplaced_model_is_refused(tmp_path):
    folder = shutil.copytree(ModelChoice().view, tmp_path / "view")
    with pytest.raises(ModelError, match="for view, not for mayo"):
        load_model(folder, "mayo")
    shutil.copy(ModelChoice().readability / "models/model.safetensors", folder / "models")
    with pytest.raises(ModelError, match="not those that its metadata describes"):
        load_model(folder, "view")


def test_readability_learns_through_the_command(tmp_path):
    sharp = [objects.drawn_colon(share / 6) for share in range(6)]
    rows = [(picture, 1, None) for picture in sharp] + [(cv2.blur(picture, (41, 41)), 0, None) for picture in sharp]
    done = endonode("train", "readability", write_manifest(tmp_path, rows), "--out", tmp_path / "model")
    assert done.returncode == 0, done.stderr
    model = load_model(tmp_path / "model", "readability")
    assert (figure(model.card, "AUROC"), model.identity.starter) == (1, False)


def test_mayo_learns(tmp_path):
    shares = {"0": 0.0, "1": 0.3, "2": 0.45, "3": 0.9}
    rows = [
        (objects.drawn_colon(share + step / 50), grade, None) for grade, share in shares.items() for step in range(3)
    ]
    assert figure(trained("mayo", tmp_path, rows), "AUROC >= 2") > 0.8


def test_lesions_learn(tmp_path):
    rows = [(picture, "polyp", mask) for picture, mask in (with_polyp(0, seed) for seed in range(6))]
    rows += [(objects.drawn_colon(share / 20), "none", None) for share in range(3)]
    assert figure(trained("lesions", tmp_path, rows), "Dice") > 0.6


def test_cleansing_learns_from_the_papers_channels(tmp_path):
    rows = []
    for seed in range(3):
        for score, hidden in {"1": 0.9, "2": 0.6, "3": 0.38, "4": 0.2, "5": 0.0}.items():
            picture = objects.drawn_colon(seed / 20).copy()
            murk = np.random.default_rng(seed).normal((130, 125, 40), 12, picture.shape).astype(np.uint8)
            picture[: int(480 * hidden)] = murk[: int(480 * hidden)]
            rows.append((picture, score, None))
    assert figure(trained("cleansing", tmp_path, rows, "gray-s-b"), "Quadratic kappa") > 0.6


def analyzed_with(task, folder, picture, *options):
    (folder / "site.toml").write_text(
        f'data_dir = "d"\n[models]\n{task} = "model"\n[[rules]]\nexamination = "colonoscopy"'
    )
    Image.fromarray(picture).save(folder / "new.png")
    done = endonode("analyze", folder / "new.png", "--out", folder / "out", "--config", folder / "site.toml", *options)
    assert done.returncode == 0, done.stderr
    return next((folder / "out").iterdir())


def test_a_sites_composite_target_is_emitted_as_its_members(tmp_path):
    rows = [
        (objects.drawn_colon(share + step / 50), label, None)
        for label, share in {"none": 0, "CXX": 0.8}.items()
        for step in range(6)
    ]
    trained("diagnosis", tmp_path, rows)
    result = analyzed_with("diagnosis", tmp_path, objects.drawn_colon(0.95))
    findings = json.loads((result / "findings.json").read_text())["findings"]
    assert [finding["value"] for finding in findings if finding["name"] == "suggestion"] == ["C18", "C20"]
    assert {"C18", "C20"} <= set(coded_values(dcmread(result / "sr.dcm")))
    assert b"C18" not in (result / "oru.hl7").read_bytes()


@pytest.mark.parametrize("recipe", ["patches", "default"])
def test_a_model_with_the_papers_four_classes_reaches_the_coded_reports(tmp_path, recipe):
    classes = ["LGD", "HGD", "SMs", "SMd"]
    colons = [objects.load(path, (480, 480)) for path in real("findings", 3, finding="bbps-2-3")]
    polyps = [(classes[seed // 3], *with_polyp(seed // 3, seed, colons[seed % 3])) for seed in range(12)]
    trained("histology", tmp_path, [(picture, name, mask) for name, picture, mask in polyps], recipe)
    picture, mask = with_polyp(classes.index("SMd"), 99, colons[1])
    Image.fromarray(mask).save(tmp_path / "outline.png")
    result = analyzed_with("histology", tmp_path, picture, "--mask", tmp_path / "outline.png")
    (lesion,) = (f for f in json.loads((result / "findings.json").read_text())["findings"] if f["name"] == "lesion")
    assert (lesion["value"], set(lesion["probabilities"])) == ("SMd", set(classes)), lesion
    assert "SMD" in coded_values(dcmread(result / "sr.dcm"))
    assert dciodvfy_errors(result / "sr.dcm") == []
    assert str(observations(parse((result / "oru.hl7").read_bytes()), "HISTOLOGY")[0][5]).startswith("SMD^")
