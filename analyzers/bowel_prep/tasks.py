"""How the Boston estimate is trained and evaluated."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from analyzers.bowel_prep import rules
from analyzers.bowel_prep.declaration import ADEQUATE, BOSTON, POOR
from analyzers.datasets.manifest import Example
from analyzers.datasets.picking import Picking
from analyzers.errors import ManifestError
from analyzers.models.folder import Model, Weights, load_model
from analyzers.models.stool import hidden_share, stool_features, stool_probabilities
from analyzers.training.features import Workspace
from analyzers.training.folds import Rows, require_classes
from analyzers.training.recipe import Recipe, Trained, one_of
from analyzers.training.views import plain_views
from analyzers.utilities.parallel import in_parallel
from analyzers.validation.metrics import Array, auroc
from analyzers.validation.questions import Question
from analyzers.validation.serving import Answer, Case
from analyzers.validation.tasks import Task, among_classes

_CLASS_OF = {"0": POOR, "1": POOR, POOR: POOR, "2": ADEQUATE, "3": ADEQUATE, ADEQUATE: ADEQUATE}
_CLASSES = (ADEQUATE, POOR)


def train_boston(examples: list[Example], workspace: Workspace) -> Trained:
    stretches, shares = _stretches(examples, workspace)
    rows = Rows(_in_two_classes(stretches))
    require_classes(rows.label, rows.fold)
    is_poor, features = rows.label == POOR, np.array([[rules.as_feature(share)] for share in shares])

    def fitted(among: Array) -> Weights:
        line = LogisticRegression(class_weight="balanced").fit(features[among], is_poor[among])
        return {"weight": line.coef_[0].astype(np.float32), "bias": line.intercept_.astype(np.float32)}

    def probabilities(fit: Array, use: Array) -> Array:
        weights = fitted(fit)
        return np.array([rules.probability_of_poor(weights, share) for share in shares[use]])

    if (weights := fitted(rows.all))["weight"][0] <= 0:
        raise ManifestError("the rows with Boston 0 or 1 show no more stool than the others: check the labels")
    poor = rows.cross_fit(probabilities)
    said = np.array([_CLASSES.index(value) if (value := rules.estimate_from(one)) else -1 for one in poor])
    rows.scores.add("AUROC", auroc, is_poor, poor, rows.all)
    rows.scores.add_mean("No estimate", said < 0, rows.all)
    rows.scores.add_mean("Accuracy of the rest", said == is_poor, said >= 0)
    question = Question("Boston", _CLASSES, rows.examples, is_poor.astype(int), said, np.c_[1 - poor, poor])
    return Trained(list(_CLASSES), weights, rows.scores.figures, {}, [question])


def _stretches(examples: list[Example], workspace: Workspace) -> tuple[list[Example], Array]:
    """The cleaner view of each labelled stretch, and its hidden share."""
    weights, views = load_model(workspace.helpers["stool"], "stool").weights, plain_views(examples, workspace)

    def share_of(row: int) -> float:
        # A picture that trained the stool model, with the same cache, is judged as it was out of fold.
        if (stool := workspace.kept("stool", replace(examples[row], mask=None))) is None:
            stool = stool_probabilities(weights, stool_features(views[row].encoding.patches, views[row].colours))
        return hidden_share(stool, views[row].colours)

    shares, by_case = np.array(list(in_parallel(share_of, range(len(examples))))), defaultdict(list)
    for row, example in enumerate(examples):
        by_case[example.case].append(row)
    chosen = [members[rules.cleaner_view(shares[members].tolist())] for members in by_case.values()]
    return [examples[row] for row in chosen], shares[chosen]


def _in_two_classes(examples: Sequence[Example]) -> list[Example]:
    return [replace(example, label=_CLASS_OF[example.label]) for example in examples]


def _answer(case: Case) -> Answer:
    analysis = case.analyzed([BOSTON.analyzer])
    return Answer.of(case.at_its_site(BOSTON.among(analysis.findings.findings)), analysis)


def _questions(model: Model, examples: Sequence[Example], answers: Sequence[Answer]) -> list[Question]:
    in_two = [replace(answer, label=answer.label and _CLASS_OF[answer.label]) for answer in answers]
    return among_classes(_CLASSES)(model, _in_two_classes(examples), in_two)


_RECIPE = Recipe(
    "Whether a stretch of colon would get a Boston score of 0 or 1, or of 2 or 3. A logistic regression on the share "
    f"that the stool model marks in one of its cleaner views. Below a probability of {rules.SURE:.0%} it says nothing.",
    one_of(*_CLASS_OF),
    train_boston,
    "The hidden share of each view of the stretch, from the stool model.",
)
TASKS = {"boston": Task(_RECIPE.labels, _answer, _questions, Picking(needs_white_light=True))}
RECIPES = {"boston": {"default": _RECIPE}}
