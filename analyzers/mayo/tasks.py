"""How the Mayo model is trained and evaluated."""

from analyzers.datasets.picking import Picking
from analyzers.mayo.declaration import SUBSCORE
from analyzers.mayo.models import GRADES
from analyzers.mayo.published_recipes import UC_FORMER, WEAK_LABELS
from analyzers.mayo.tuned_recipe import LABELS, RECIPE
from analyzers.validation.serving import Answer, Case
from analyzers.validation.tasks import Task, among_classes


def _answer(case: Case) -> Answer:
    analysis = case.analyzed([SUBSCORE.analyzer])
    return Answer.of(case.at_its_site(SUBSCORE.among(analysis.findings.findings)), analysis)


TASKS = {"mayo": Task(LABELS, _answer, among_classes(GRADES, ordered=True), Picking(needs_white_light=True))}
RECIPES = {"mayo": {"default": RECIPE, "weak-labels": WEAK_LABELS, "uc-former": UC_FORMER}}
