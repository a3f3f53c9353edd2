"""The diagnosis recipe: a logistic head for each code and kind of examination."""

import re
from dataclasses import replace

import numpy as np

from analyzers.datasets.manifest import Example, Labels
from analyzers.diagnosis.declaration import LEAST_SHARE
from analyzers.errors import ManifestError
from analyzers.models.card import Figure
from analyzers.models.heads import linear_logits
from analyzers.models.shapes import WIDTH
from analyzers.training.features import Workspace
from analyzers.training.folds import Rows
from analyzers.training.probe import fit_probe, regression
from analyzers.training.recipe import Recipe, Trained
from analyzers.training.views import plain_views, varied_views
from analyzers.utilities.parallel import in_parallel
from analyzers.validation.metrics import Array, auroc, calibration_error
from analyzers.validation.questions import Question

_CODE = r"[a-z](\d\d(\.\d{1,2})?|xx)"
_NEGATIVES_FLAGGED = 0.02
_LEAST_IN_LEFT_OUT_SOURCE = 10


def train_diagnosis(examples: list[Example], workspace: Workspace) -> Trained:
    targets = sorted({(example.examination, code) for example in examples for code in codes_of(example)})
    if not targets:
        raise ManifestError("no row has a code")
    heads, settings, questions = [], {}, []
    figures: dict[str, Figure] = {}
    for examination, code in targets:
        among = [example for example in examples if example.examination == examination]
        head, settings[f"{examination}/{code}"], scored, question = _train_code(among, code, workspace)
        heads.append(head)
        questions.append(replace(question, name=f"{code} in {examination}", least_votes=LEAST_SHARE))
        figures |= {f"{code} in {examination}, {name}": figure for name, figure in scored.items()}
    weights = {"weight": np.array(heads, np.float32)[:, :-1], "bias": np.array(heads, np.float32)[:, -1]}
    return Trained(list(settings), weights, figures, settings, questions)


def _train_code(
    examples: list[Example], code: str, workspace: Workspace
) -> tuple[Array, float, dict[str, Figure], Question]:
    rows = Rows([replace(example, label=code if code in codes_of(example) else f"not {code}") for example in examples])
    positive, features = rows.label == code, _mean_patches(examples, workspace)
    probe = fit_probe(rows, features)
    score = probe.probability_of(code)

    def threshold(among: Array) -> float:
        return max(0.5, float(np.quantile(score[among & ~positive], 1 - _NEGATIVES_FLAGGED)))

    flagged, given = rows.cross_fit(lambda fit, use: score[use] >= threshold(fit)), ~rows.stand_in
    rows.scores.add("AUROC", auroc, positive, score, given)
    rows.scores.add("calibration error", calibration_error, positive, score, given)
    rows.scores.add_mean("sensitivity", flagged, given & positive)
    for source, members in rows.sources(given & ~positive):
        rows.scores.add_mean(f"other pictures flagged: {source}", flagged, members)
    for source, members in rows.sources(positive):
        if min(members.sum(), (positive & ~members).sum()) >= _LEAST_IN_LEFT_OUT_SOURCE:

            def margin(fit: Array, use: Array, left_out: Array = members) -> Array:
                fit = fit & ~left_out
                weights = regression(features[fit].reshape(-1, 2 * WIDTH), positive[fit].repeat(features.shape[1]))
                return linear_logits(weights, features[use, 0])[:, 1]

            tested = given & (members | ~positive)
            rows.scores.add(
                f"AUROC on cases left out of training: {source}", auroc, positive, rows.cross_fit(margin), tested
            )
    yes = probe.classes.index(code)
    both = np.column_stack([probe.weights["weight"], probe.weights["bias"]])
    return (
        both[yes] - both[1 - yes],
        threshold(rows.all),
        rows.scores.figures,
        Question.yes_or_no(code, examples, positive, flagged, score),
    )


def codes_of(example: Example) -> set[str]:
    return set(re.split(r"[;,\s]+", example.label.upper())) - {"NONE"}


def _mean_patches(examples: list[Example], workspace: Workspace) -> Array:
    """The mean patch of each picture, plain and as another camera might have taken it: rows x views x features."""
    pairs = zip(plain_views(examples, workspace), varied_views(examples, workspace), strict=True)
    views = (view for plain, varied in pairs for view in (plain, varied[0]))
    return np.array(list(in_parallel(lambda view: view.encoding.summary[WIDTH:], views))).reshape(len(examples), 2, -1)


LABELS = Labels(
    lambda label: bool(re.fullmatch(rf"none|{_CODE}([;,\s]+{_CODE})*", label)),
    "`none`, or ICD-10 codes such as K51 or K51;K63.5",
)
RECIPE = Recipe(
    "Which ICD-10 codes a picture suggests, with a logistic head on the frozen encoder for each code and kind of "
    f"examination. Each threshold flags at most {_NEGATIVES_FLAGGED:.0%} of other pictures out of fold. The figures "
    "are for single pictures.",
    LABELS,
    train_diagnosis,
)
