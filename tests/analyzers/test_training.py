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
from analyzers.training.run import held_out_folder, train
from conformance.validators import dciodvfy_errors
from tests.support import objects
from tests.support.node import endonode, parse
from tests.support.reports import coded_values, observations
from tests.support.requirements import data, real
from tests.support.training import (
    analyzed_with,
    colitis,
    figure,
    findings_in,
    murky,
    trained,
    with_polyp,
    write_manifest,
)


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
    assert sorted(path.name for path in (tmp_path / "model").iterdir()) == ["configs", "docs", "models", "validation"]
    (question,) = json.loads((tmp_path / "model/validation/report.json").read_text())["questions"]
    assert sum(map(sum, question["confusion"])) == 12
    leaky = endonode("evaluate", tmp_path / "model", tmp_path / "manifest.csv", "--out", tmp_path / "report")
    assert (leaky.returncode, "was trained on this file" in leaky.stderr) == (1, True)


def test_mayo_learns_and_never_gives_a_grade_that_it_has_not_seen(tmp_path):
    card = trained("mayo", tmp_path, colitis(3, ("1", "3")))
    assert figure(card, "AUROC >= 2") > 0.8
    assert (card.classes, card.absent) == (["1", "3"], ["0", "2"])
    assert "2 had too few examples" in (tmp_path / "model/docs/README.md").read_text()
    result = analyzed_with("mayo", tmp_path, objects.load(real("findings", 1, finding="bbps-2-3")[0]))
    (grade,) = findings_in(result, "subscore")
    assert grade["probabilities"]["0"] == grade["probabilities"]["2"] == 0
    assert "trained without grade 0 and 2" in (result / "oru.hl7").read_text()


def test_lesions_learn(tmp_path):
    rows = [(picture, "polyp", mask) for picture, mask in (with_polyp(0, seed) for seed in range(6))]
    rows += [(objects.drawn_colon(share / 20), "none", None) for share in range(3)]
    assert figure(trained("lesions", tmp_path, rows), "Dice") > 0.6


def test_stool_learns_and_is_scored_on_a_source_that_it_never_saw(tmp_path):
    hidden = np.arange(480)[:, None].repeat(480, axis=1) < 480 * 0.4
    rows = [(murky(0.4, seed), "stool", hidden) for seed in range(3)] + [(murky(0, n), "clean", None) for n in range(3)]
    header, *lines = write_manifest(tmp_path, rows).read_text().splitlines()
    sourced = [f"{header},source", *(f"{line},{'north' if n % 3 else 'south'}" for n, line in enumerate(lines))]
    (manifest := tmp_path / "manifest.csv").write_text("\n".join(sourced))

    def without(*sources):
        return train("stool", manifest, tmp_path / "model", Workspace(tmp_path, no_progress, left_out=sources))

    with pytest.raises(ManifestError, match="no row has the source 'west'"):
        without("west")
    with pytest.raises(ManifestError, match="no row has the label 'clean'"):
        without("north", "south")
    card = without("south")
    assert figure(card, "Dice") > 0.8 < figure(card, "Dice, source left out")
    assert load_model(held_out_folder(tmp_path, "stool", "sources"), "stool").card.name == "site-stool without sources"


def test_a_site_moves_the_boston_line_with_its_own_scores(tmp_path):
    clean, dirty = real("findings", 3, finding="bbps-2-3"), [data() / f"stool/images/0{n}.jpg" for n in (0, 4, 6)]
    rows = [(objects.load(path), score, None) for paths, score in ((clean, 3), (dirty, "Score 1")) for path in paths]
    card = trained("boston", tmp_path, rows)
    assert (card.classes, figure(card, "AUROC")) == (["2-3", "0-1"], 1)
    swapped = [(picture, 0 if score == 3 else 2, None) for picture, score, _ in rows]
    with pytest.raises(ManifestError, match="no more stool than the others"):
        trained("boston", tmp_path, swapped)


def test_cleansing_learns_from_the_papers_channels(tmp_path, monkeypatch):
    monkeypatch.setattr("analyzers.cleansing.coverage_recipes._BATCH", 10)  # A fold trains on ten pictures.
    hidden = {"1": 0.9, "2": 0.6, "3": 0.38, "4": 0.2, "5": 0.0}
    rows = [(murky(share, seed), score, None) for score, share in hidden.items() for seed in range(3)]
    assert figure(trained("cleansing", tmp_path, rows, "gray-s-b"), "Quadratic kappa") > 0.6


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
