"""How the models of examination, readability, view and stool are trained and evaluated."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from analyzers.datasets.picking import Picking
from analyzers.gates import stool_recipe
from analyzers.gates.recipes import EXAMINATION, READABILITY, VIEW
from analyzers.models.heads import class_probabilities
from analyzers.training.recipe import Recipe
from analyzers.validation.serving import Answer, Case
from analyzers.validation.tasks import Task, among_classes


def _examination(case: Case) -> Answer:
    probabilities = case.first_frame().examination
    return Answer(max(probabilities, key=probabilities.__getitem__), probabilities)


def _readability(case: Case) -> Answer:
    frame = case.first_frame()
    return Answer(str(int(frame.is_readable)), {"0": 1 - frame.readability, "1": frame.readability})


def _view(case: Case) -> Answer:
    frame = case.first_frame()
    return Answer(frame.view, class_probabilities(case.pipeline.models["view"], frame.encoding.summary))


def _stool(case: Case) -> Answer:
    share = case.first_frame().hidden_share
    return Answer("stool" if share >= stool_recipe.NOTICEABLE else "clean", {"clean": 1 - share, "stool": share})


def _gate(recipe: Recipe, answer: Callable[[Case], Answer], classes: Sequence[str] = ()) -> Task:
    questions = among_classes(classes or recipe.labels.classes)
    return Task(recipe.labels, answer, questions, Picking(takes_unreadable=True), judges_single_frames=True)


TASKS = {
    "examination": _gate(EXAMINATION, _examination),
    "readability": _gate(READABILITY, _readability, ("0", "1")),
    "view": _gate(VIEW, _view),
    "stool": replace(
        _gate(stool_recipe.RECIPE, _stool), questions=among_classes(("clean", "stool"), is_probability=False)
    ),
}
RECIPES = {
    "examination": {"default": EXAMINATION},
    "readability": {"default": READABILITY},
    "view": {"default": VIEW},
    "stool": {"default": stool_recipe.RECIPE},
}
