"""How the diagnosis model is trained and evaluated."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from analyzers.datasets.manifest import Example
from analyzers.datasets.picking import Picking
from analyzers.diagnosis.declaration import SUGGESTION, codes_in
from analyzers.diagnosis.probe_recipe import LABELS, RECIPE, codes_of
from analyzers.diagnosis.published_recipe import PER_CODE
from analyzers.models.folder import Model
from analyzers.validation.questions import Question
from analyzers.validation.serving import Answer, Case
from analyzers.validation.tasks import Task


def _answer(case: Case) -> Answer:
    found = case.analyzed(None).findings  # Some codes rest on the other analyzers' findings.
    if found.examination == "other":
        return Answer(None)
    scores = {str(suggestion.value): suggestion.score or 1 for suggestion in SUGGESTION.among(found.findings)}
    return Answer(";".join(scores) or "none", scores)


def _questions(model: Model, examples: Sequence[Example], answers: Sequence[Answer]) -> list[Question]:
    return [_of_code(target, examples, answers) for target in model.card.classes]


def _of_code(target: str, examples: Sequence[Example], answers: Sequence[Answer]) -> Question:
    (examination, code), members = target.split("/"), set(codes_in(target))
    pairs = [pair for pair in zip(examples, answers, strict=True) if pair[0].examination in ("", examination)]
    truth = np.array([bool(codes_of(example) & {code, *members}) for example, _ in pairs], bool)
    said = [
        -1 if found.label is None else bool(codes_of(replace(row, label=found.label)) & members) for row, found in pairs
    ]
    score = np.array([max(found.scores.get(member, 0.0) for member in members) for _, found in pairs])
    name, rows = f"{code} in {examination}", [example for example, _ in pairs]
    return Question.yes_or_no(name, rows, truth, np.array(said), score, is_probability=False)


TASKS = {"diagnosis": Task(LABELS, _answer, _questions, Picking(needs_examination=True))}
RECIPES = {"diagnosis": {"default": RECIPE, "per-code": PER_CODE}}
