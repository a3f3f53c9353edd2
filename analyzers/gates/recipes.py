"""Recipes for the three models that decide whether a frame may be graded at all."""

from typing import get_args

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from analyzers.datasets.manifest import Example
from analyzers.errors import ManifestError
from analyzers.findings import Examination
from analyzers.gates import synthetic
from analyzers.models.heads import familiarity
from analyzers.models.shapes import WIDTH
from analyzers.training.features import Workspace
from analyzers.training.folds import Rows
from analyzers.training.probe import fit_probe, summaries, synthesize
from analyzers.training.recipe import Recipe, Trained, one_of
from analyzers.validation.metrics import Array, auroc, calibration_error
from analyzers.validation.questions import Question

_UNREADABLE_REJECTED = 0.95
_WHITE_LIGHT_KEPT = 0.98
_VIEWS = ("white-light", "intervention", "enhanced-light")
_PROTOTYPES = 48
_FAMILIARITY_MARGIN = 0.1
"""The margin below the strangest training pictures, as room for cameras that the model has not seen."""


def train_readability(examples: list[Example], workspace: Workspace) -> Trained:
    rows = Rows(examples)
    readable, given = rows.label == "1", ~rows.stand_in
    if len(set(rows.fold[given & ~readable])) < 2 or not readable.any():
        raise ManifestError("readability needs readable rows, and unreadable ones in at least two folds")
    extra = synthesize("0", synthetic.spoiled, [example for example in examples if example.label == "1"], workspace)
    probe = fit_probe(rows, summaries(examples, workspace), [extra])
    score = probe.probability_of("1")

    def threshold(among: Array) -> float:
        return float(np.quantile(score[among & given & ~readable], _UNREADABLE_REJECTED))

    kept = rows.cross_fit(lambda fit, use: score[use] >= threshold(fit))
    rows.scores.add("AUROC", auroc, readable, score, given)
    rows.scores.add("Calibration error", calibration_error, readable, score, given)
    rows.scores.add_mean("Readable frames kept", kept, given & readable)
    rows.scores.add_mean("Unreadable frames rejected", ~kept, given & ~readable)
    for source, members in rows.sources(rows.stand_in):
        rows.scores.add_mean(f"Stand-ins kept: {source}", kept, members)
    question, settings = (
        Question.yes_or_no("Readable", examples, readable, kept, score),
        {"threshold": threshold(rows.all)},
    )
    return Trained(["unreadable", "readable"], probe.weights, rows.scores.figures, settings, [question])


def train_view(examples: list[Example], workspace: Workspace) -> Trained:
    rows = Rows(examples)
    plain = rows.label == "white-light"
    if not plain.any():
        raise ManifestError("no row has the label white-light")
    white_light = [example for example in examples if example.label == "white-light"]
    extra = synthesize("enhanced-light", synthetic.narrow_band, white_light, workspace)
    probe = fit_probe(rows, summaries(examples, workspace), [extra])
    score = probe.probability_of("white-light")

    def threshold(among: Array) -> float:
        return min(0.5, float(np.quantile(score[among & plain], 1 - _WHITE_LIGHT_KEPT)))

    kept = rows.cross_fit(lambda fit, use: score[use] >= threshold(fit))
    rows.scores.add("AUROC, white light against the rest", auroc, plain, score, ~rows.stand_in)
    for source, members in rows.sources(plain):
        rows.scores.add_mean(f"White light kept: {source}", kept, members)
    for label in set(probe.classes) - {"white-light"}:
        rows.scores.add_mean(f"Set aside: {label}", ~kept, rows.label == label)
    question = Question.yes_or_no("White light", examples, plain, kept, score)
    return Trained(probe.classes, probe.weights, rows.scores.figures, {"threshold": threshold(rows.all)}, [question])


def train_examination(examples: list[Example], workspace: Workspace) -> Trained:
    rows, features = Rows(examples), summaries(examples, workspace)
    endoscopic = rows.label != "other"
    extra = [synthesize("other", synthetic.not_endoscopy, examples, workspace)]
    for kind in ("colonoscopy", "gastroscopy"):
        if of_kind := [example for example in examples if example.label == kind]:
            extra.append(synthesize(kind, synthetic.defocused, of_kind, workspace))
    probe = fit_probe(rows, features, extra)

    def prototypes(among: Array) -> Array:
        tokens = normalize(features[among & endoscopic, :, :WIDTH].reshape(-1, WIDTH))
        clusters = KMeans(min(_PROTOTYPES, len(tokens) // 3), random_state=workspace.seed).fit(tokens)
        return np.asarray(normalize(clusters.cluster_centers_), np.float32)

    familiar = rows.cross_fit(lambda fit, use: familiarity(prototypes(fit), features[use, 0]))

    def least_familiar(among: Array) -> float:
        return float(np.quantile(familiar[among & endoscopic], 0.005)) - _FAMILIARITY_MARGIN

    known = rows.cross_fit(lambda fit, use: familiar[use] >= least_familiar(fit))
    predicted = np.where(known, np.array(probe.classes)[probe.out_of_fold.argmax(axis=1)], "other")
    for label in probe.classes:
        rows.scores.add_mean(f"Pictures recognized: {label}", predicted == label, rows.label == label)
        for source, members in rows.sources(rows.label == label):
            rows.scores.add_mean(f"Pictures recognized: {label}, {source}", predicted == label, members)
    weights = probe.weights | {"prototypes": prototypes(rows.all)}
    truth, said = np.searchsorted(probe.classes, [rows.label, predicted])
    question = Question("Examination", probe.classes, examples, truth, said, probe.out_of_fold)
    return Trained(
        probe.classes, weights, rows.scores.figures, {"least_familiar": least_familiar(rows.all)}, [question]
    )


READABILITY = Recipe(
    "Whether the mucosa in a frame can be judged. A logistic head on the frozen encoder. Its threshold rejects "
    f"{_UNREADABLE_REJECTED:.0%} of unreadable frames out of fold. Blurred, dark and burnt-out copies add to training.",
    one_of("0", "1"),
    train_readability,
)
VIEW = Recipe(
    "Whether a frame shows untouched mucosa in white light, rather than enhanced light, dye or an instrument. "
    "A logistic head on the frozen encoder. Simulated narrow-band copies add to training.",
    one_of(*_VIEWS, classes=_VIEWS),
    train_view,
)
EXAMINATION = Recipe(
    "The kind of examination that a frame comes from. A logistic head on the frozen encoder, and a test of how "
    "far the frame lies from all training pictures. Drawn pages, bars, blanks and scans train the class `other`.",
    one_of(*get_args(Examination), classes=get_args(Examination)),
    train_examination,
)
