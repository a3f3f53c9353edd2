"""The diagnosis recipe: a logistic head for each code and kind of examination."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from analyzers.datasets.manifest import Example, Labels
from analyzers.diagnosis.declaration import LEAST_SHARE
from analyzers.errors import ManifestError
from analyzers.media.frames import Mask
from analyzers.media.mucosa import Mucosa
from analyzers.models.card import Figure
from analyzers.models.encoder import Encoding
from analyzers.models.heads import linear_logits
from analyzers.models.runtime import Floats
from analyzers.models.shapes import WIDTH
from analyzers.training.augment import as_another_camera
from analyzers.training.features import Workspace
from analyzers.training.folds import Rows
from analyzers.training.probe import Synthetic, fit_probe, regression, summaries
from analyzers.training.recipe import Recipe, Trained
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
    positive, features = rows.label == code, summaries(examples, workspace)[..., WIDTH:]
    outlined = [example for example, shown in zip(examples, positive, strict=True) if shown and example.mask]
    covered = np.array([views[:] for views in workspace.features(outlined, "covered", _covered_views)])
    folds = np.array([example.fold for example in outlined], int)
    extra = []
    if outlined:
        hides = covered[:, 0].any(axis=1)
        extra = [Synthetic(f"not {code}", covered[hides, 0], folds[hides]), Synthetic(code, covered[:, 1], folds)]
    probe = fit_probe(rows, features, extra)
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


def _covered_views(mucosa: Mucosa, lesion: Mask | None, random: Generator) -> Iterator[Floats]:
    """Two views with a cover.

    With the lesion covered, a picture stands in for a healthy one. A second has the cover elsewhere.
    """
    hidden, left = as_another_camera(mucosa, lesion, random, softest=1.0, hide_lesion=True)
    yield Encoding(hidden).summary[WIDTH:] if not left.any() else np.zeros(2 * WIDTH, np.float32)
    yield Encoding(as_another_camera(mucosa, None, random, softest=1.0, hide_lesion=True)[0]).summary[WIDTH:]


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
