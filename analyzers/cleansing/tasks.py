"""How the cleansing model is trained and evaluated."""

from analyzers.cleansing import coverage_recipes
from analyzers.cleansing.declaration import FRAME_SCORE, MEAN_SCORE
from analyzers.cleansing.models import SCORES
from analyzers.cleansing.published_recipe import TWO_STAGE
from analyzers.datasets.picking import Picking
from analyzers.validation.serving import Answer, Case
from analyzers.validation.tasks import Task, among_classes


def _answer(case: Case) -> Answer:
    analysis = case.analyzed([MEAN_SCORE.analyzer])
    if len(frames := FRAME_SCORE.among(analysis.findings.findings)) == 1:
        return Answer.of(frames[0], analysis)
    mean = Answer.of(next(iter(MEAN_SCORE.among(analysis.findings.findings)), None), analysis)
    if mean.label is None:
        return mean
    nearness = {score: max(0, 1 - abs(int(score) - float(mean.label))) for score in SCORES}
    return Answer(max(nearness, key=nearness.__getitem__), nearness, mean.picture)


_PICKING = Picking(takes_unreadable=True, skips_through=True)
TASKS = {"cleansing": Task(coverage_recipes.LABELS, _answer, among_classes(SCORES, ordered=True), _PICKING)}
RECIPES = {"cleansing": coverage_recipes.RECIPES | {"two-stage": TWO_STAGE}}
