import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from analyzers.datasets.manifest import Example
from analyzers.models.folder import ModelChoice
from analyzers.progress import no_progress
from analyzers.validation.evaluate import Evaluation
from analyzers.validation.measures import measures_of
from analyzers.validation.metrics import auroc
from analyzers.validation.questions import Question
from tests.support import objects
from tests.support.findings import captioned, held
from tests.support.node import endonode
from tests.support.requirements import real


def question(truth, said, groups=None, **more):
    examples = [Example(Path(str(n)), "", str(group), 0) for n, group in enumerate(groups or range(len(truth)))]
    return Question("q", ("no", "yes"), examples, np.array(truth), np.array(said), np.eye(2)[said], **more)


def test_figures_match_a_table_worked_by_hand():
    truth, said = [1] * 10 + [0] * 12, [1] * 8 + [0] * 2 + [1] + [0] * 9 + [-1] * 2
    rival = np.array([0] * 10 + [1] + [0] * 11)
    found = measures_of(question(truth, said, rival=("reader", rival)))
    assert found["confusion"] == [[9, 1, 2], [2, 8, 0]]
    values = {name: figure.value for name, figure in (found["figures"] | found["splits"]["yes"]).items()}
    expected = {"Not assessed": 2 / 22, "Accuracy": 0.85, "Kappa": 0.7, "Sensitivity": 0.8, "PPV": 8 / 9, "NPV": 9 / 11}
    assert {name: values[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    sensitivity = found["splits"]["yes"]["Sensitivity"]
    assert (sensitivity.low, sensitivity.high) == pytest.approx((0.490, 0.943), abs=1e-3)
    assert found["mcnemar"]["p"] == pytest.approx(2 * 0.5**8)


def test_pictures_of_one_patient_do_not_narrow_an_interval():
    said = [1] * 80 + [0] * 20
    alone, grouped = (
        measures_of(question([1] * 100, said, groups))["figures"]["Accuracy"]
        for groups in (None, [n // 20 for n in range(100)])
    )
    assert grouped.high - grouped.low > 2 * (alone.high - alone.low)


def test_auroc_with_ties_is_scikit_learns():
    truth, score = np.random.default_rng(0).integers([2, 5], size=(200, 2)).T
    assert auroc(truth, score) == pytest.approx(roc_auc_score(truth, score))


def test_evaluate_reads_the_sites_own_segment_names(tmp_path, healthy, severe):
    frames = held(captioned(healthy, "Blinddarm"), 5) + held(captioned(severe, "Mastdarm"), 5)
    (tmp_path / "v.mp4").write_bytes(objects.encode(frames))
    (tmp_path / "m.csv").write_text("file,label,segment\nv.mp4,0,cecum\nv.mp4,3,Mastdarm\n")
    (tmp_path / "site.toml").write_text('data_dir = "d"\n[segments]\ncecum = ["Blinddarm"]\nrectum = ["Mastdarm"]')
    done = endonode("evaluate", "mayo", tmp_path / "m.csv", "--out", tmp_path, "--config", tmp_path / "site.toml")
    assert done.returncode == 0, done.stderr
    (found,) = json.loads((tmp_path / "report.json").read_text())["questions"]
    assert [answer["answer"] for answer in found["answers"]] == ["0", "3"]


def test_evaluate_grades_stills_and_videos_as_the_node_does(tmp_path, healthy, severe):
    (tmp_path / "v.mp4").write_bytes(objects.encode(held(healthy, 10) + held(severe, 10)))
    for name, picture in {"healthy": healthy, "<b>severe": severe, "dark": severe // 40}.items():
        (tmp_path / f"{name}.jpg").write_bytes(objects.jpeg(picture))
    (tmp_path / "m.csv").write_text(
        "file,label,site,Fellow,start,end\nhealthy.jpg,0,<i>A,1,,\n<b>severe.jpg,0,<i>A,0,,\ndark.jpg,2,B,2,,\n"
        "v.mp4,0,B,,0:00,0:10\nv.mp4,3,B,3,0:10,0:20\n"
    )
    done = endonode("evaluate", "mayo", tmp_path / "m.csv", "--out", tmp_path / "out", "--reader", "Fellow")
    assert done.returncode == 0, done.stderr
    (found,) = json.loads((tmp_path / "out/report.json").read_text())["questions"]
    assert [answer["answer"] for answer in found["answers"]] == ["0", "3", None, "0", "3"]
    assert found["sites"]["B"]["Not assessed"]["value"] == pytest.approx(1 / 3, abs=1e-3)
    assert [found["mcnemar"][key] for key in ("cases", "only_this_model_right", "only_the_other_right")] == [3, 1, 1]
    page = (tmp_path / "out/report.html").read_text()
    assert "Labelled 0, answered 3" in page
    assert "data:image/jpeg" in page
    assert "<i>" not in page


@pytest.mark.parametrize(
    ("task", "rows"),
    [
        ("readability", [("readability", {"readable": "1"}, "1"), ("readability", {"readable": "0"}, "0")]),
        ("examination", [("colitis", {"mayo": "2"}, "colonoscopy"), ("capsule", {"cleansing": "5"}, "capsule")]),
        ("cleansing", [("capsule", {"cleansing": "5"}, "5"), ("capsule", {"cleansing": "1"}, "1")]),
        ("histology", [("histology", {"histology": "neoplastic"}, "neoplastic")]),
        ("diagnosis", [("colitis", {"mayo": "3"}, "K51"), ("histology", {"histology": "neoplastic"}, "K63.5")]),
    ],
)
def test_every_task_can_be_evaluated(tmp_path, task, rows):
    lines = [f"{path},{label}" for dataset, wanted, label in rows for path in real(dataset, 2, **wanted)]
    (tmp_path / "m.csv").write_text("\n".join(["file,label", *lines]))
    found = Evaluation(ModelChoice(), no_progress).run(
        getattr(ModelChoice(), task), tmp_path / "m.csv", tmp_path / "out"
    )
    assert found[0]["figures"]["Accuracy"].value >= 0.75
