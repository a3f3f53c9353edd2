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
    grades = SUBSCORE.among(analysis.findings.findings)
    # A clip that names no segment is the segment that the manifest says.
    return Answer.of(next((grade for grade in grades if len(grades) == 1 or grade.site == case.site), None), analysis)


TASKS = {"mayo": Task(LABELS, _answer, among_classes(GRADES, ordered=True), Picking(needs_white_light=True))}
RECIPES = {"mayo": {"default": RECIPE, "weak-labels": WEAK_LABELS, "uc-former": UC_FORMER}}
