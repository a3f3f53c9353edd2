"""Each published recipe learns from a few drawn pictures, and the node serves what it writes."""

import json

import numpy as np
import pytest
import torch
from monai.visualize import GradCAM
from PIL import Image

from analyzers.cleansing.published_recipe import tolerant_loss
from analyzers.models.folder import ModelChoice, load_model
from analyzers.models.published_networks import CellResNet
from analyzers.pipeline import Pipeline
from analyzers.progress import no_progress
from analyzers.request import Request
from analyzers.training.features import Schedule, Workspace
from analyzers.training.published.transforms import from_patch_library
from analyzers.training.run import train
from tests.support import objects
from tests.support.findings import named
from tests.support.requirements import real
from tests.support.training import colitis, figure, murky, trained, with_polyp, write_manifest


def served(task, folder, dataset, examination="colonoscopy", mask=None):
    source = objects.source(dataset, folder)
    request = Request("1", [source], examination, [task], masks={source.uid: mask} if mask else {})
    return Pipeline(ModelChoice(**{task: folder / "model"})).analyze(request).findings


@pytest.mark.parametrize(
    ("recipe", "repeats", "schedule"),
    [("weak-labels", 16, {"depth": 18, "side": 64, "epochs": 3}), ("uc-former", 6, {"side": 56, "epochs": 3})],
)
def test_mayo(tmp_path, recipe, repeats, schedule):
    """Neighbouring grades, as the node declines to choose between distant ones unless a model is sure."""
    shares = {2: 0.4, 3: 0.9}
    rows = [(objects.drawn_colon(share + n / 200), grade, None) for grade, share in shares.items() for n in range(6)]
    assert figure(trained("mayo", tmp_path, rows * repeats, recipe, **schedule), "AUROC >= 3") > 0.8
    for expected, share in shares.items():
        (grade,) = named(served("mayo", tmp_path, objects.still(objects.drawn_colon(share + 0.0125))), "subscore")
        assert (grade.value, bool(grade.evidence[0].overlay)) == (expected, True), grade.at_least


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path):
    manifest, stages = write_manifest(tmp_path, colitis(3, ("0", "3"))), []

    def run(name, progress):
        workspace = Workspace(tmp_path / "cache", progress, 1, Schedule(32, 3, 18))
        train("mayo", manifest, tmp_path / name, workspace, None, "weak-labels")
        return load_model(tmp_path / name).identity.sha256

    def interrupt(stage, share):
        if stage.endswith("fold 1") and share > 0.5:
            raise KeyboardInterrupt

    whole = run("whole", no_progress)
    with pytest.raises(KeyboardInterrupt):
        run("resumed", interrupt)
    assert run("resumed", lambda stage, share: stages.append((stage, share))) == whole
    assert next(step for step in stages if step[0].startswith("Training")) == ("Training Mayo without fold 1", 2 / 3)


def test_codes_from_examinations(tmp_path):
    write_manifest(tmp_path, colitis(6, ("0", "3")))
    # The first examination has 25 pictures, and 5 examinations have a code that is too rare.
    rows = [(n % 12, ("none" if n % 12 < 6 else "K51" + ";K57" * (n < 11)), n) for n in range(132)] + [
        (0, "none", 0)
    ] * 24
    lines = [f"{picture}.png,{label},{exam},{picture % 3},colonoscopy" for picture, label, exam in rows]
    (tmp_path / "manifest.csv").write_text("\n".join(["file,label,exam,fold,examination", *lines]))
    workspace = Workspace(tmp_path / "cache", no_progress, 0, Schedule(64, 1))
    card = train("diagnosis", tmp_path / "manifest.csv", tmp_path / "model", workspace, None, "per-code")
    assert (card.classes, card.absent) == (["colonoscopy/K51"], ["colonoscopy/K57"])
    assert figure(card, "K51 in colonoscopy, AUROC") > 0.9
    report = json.loads((tmp_path / "model/validation/report.json").read_text())
    assert [question["cases"] for question in report["questions"]] == [132, 132 + 19]
    assert "Grad-CAM" in (tmp_path / "model/validation/report.html").read_text()
    assert [
        found.value
        for found in named(served("diagnosis", tmp_path, objects.still(objects.drawn_colon(0.95))), "suggestion")
    ] == ["K51"]


def test_cleansing_takes_its_cut_off_from_recordings(tmp_path):
    manifest = write_manifest(
        tmp_path, [(murky(share, seed), score, None) for score, share in {1: 0.9, 5: 0}.items() for seed in range(12)]
    )
    with manifest.open("a") as file:
        for number in range(6):
            dirty = 1 if number < 3 else 4
            frames = [murky(0.9 * (index < dirty), 20 + number)[::3, ::3] for index in range(5) for _ in range(5)]
            (tmp_path / f"{number}.mp4").write_bytes(objects.encode(frames, rate=1))
            file.write(f"\n{number}.mp4,{'adequate' if number < 3 else 'inadequate'},{number % 3},,")
    card = train(
        "cleansing",
        manifest,
        tmp_path / "model",
        Workspace(tmp_path, no_progress, 0, Schedule(64, 12, 18)),
        None,
        "two-stage",
    )
    assert figure(card, "Quadratic kappa") > 0.8
    assert figure(card, "AUROC of the mean score for adequacy") > 0.9
    assert 1.8 < card.settings["cut_off"] < 4.2
    findings = served("cleansing", tmp_path, objects.film([objects.drawn_colon(0.1)] * 30), "capsule")
    (verdict,) = named(findings, "adequate_by_own_cut_off")
    assert (verdict.value, [note.text for note in verdict.notes]) == (
        True,
        [f"The cut-off is {card.settings['cut_off']}."],
    )


def test_histology_patches(tmp_path):
    colons = [objects.load(path, (480, 480)) for path in real("findings", 3, finding="bbps-2-3")]
    polyps = [
        (name, *with_polyp(pattern, seed, colons[seed % 3]))
        for name, pattern in {"LGD": 0, "SMd": 3}.items()
        for seed in range(6)
    ]
    rows = [(picture, name, mask) for name, picture, mask in polyps]
    card = trained("histology", tmp_path, rows, "patches-resnet", depth=18, side=64, epochs=3)
    assert figure(card, "AUROC, LGD") > 0.9
    picture, mask = with_polyp(3, 99, colons[1])
    Image.fromarray(mask).save(outline := tmp_path / "outline.png")
    (lesion,) = named(served("histology", tmp_path, objects.still(picture), mask=outline), "lesion")
    assert lesion.probabilities["SMd"] > 0.5


def test_the_cells_logits_are_grad_cam():
    class Pooled(CellResNet):
        def forward(self, pictures):
            return super().forward(pictures.permute(0, 2, 3, 1)).mean(dim=1)

    network, picture = (
        Pooled(50, 1).from_imagenet().eval(),
        torch.tensor(objects.drawn_colon()[:128, 200:328]).float()[None],
    )
    torch.nn.init.uniform_(network.head.weight, -0.01, 0.03)
    theirs = GradCAM(network, "body.layer4").compute_map(picture.permute(0, 3, 1, 2)).flatten()
    ours = (CellResNet.forward(network, picture).flatten() - network.head.bias).relu()
    assert theirs.max() > 0
    assert torch.allclose(ours / ours.max(), theirs / theirs.max(), atol=1e-4)


def test_a_neighbouring_score_is_less_wrong_than_a_distant_one():
    right, near, far = (tolerant_loss(10 * torch.eye(5)[[said]], torch.eye(5)[[0]]) for said in range(3))
    assert right < 0.01 < near < far / 4


def test_a_made_picture_holds_only_the_librarys_patches():
    library = [
        np.arange(n, n + 4, dtype=np.uint8).reshape(2, 2, 1).repeat(14, 0).repeat(14, 1).repeat(3, 2) for n in (1, 5)
    ]
    made = from_patch_library(library, np.random.default_rng(0))
    assert np.array_equal(made, made[::14, ::14].repeat(14, 0).repeat(14, 1))
    assert set(made.ravel()) <= set(range(1, 9))
    assert not any(np.array_equal(made, picture) for picture in library)
