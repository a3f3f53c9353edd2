"""What an analyzer's `tasks.py` says of each of its models: its labels, its frames, and how it is asked and scored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import ModuleType

import numpy as np

from analyzers.catalogue import analyzer_by_task
from analyzers.datasets.manifest import Example, Labels
from analyzers.datasets.picking import Picking
from analyzers.errors import ManifestError
from analyzers.models.folder import Model
from analyzers.validation.questions import Question
from analyzers.validation.serving import Answer, Case


@dataclass(frozen=True)
class Task:
    labels: Labels
    answer: Callable[[Case], Answer]
    """What the node would answer for one labelled case."""
    questions: Callable[[Model, Sequence[Example], Sequence[Answer]], list[Question]]
    picking: Picking = field(default_factory=Picking)
    judges_single_frames: bool = False
    """Whether each picked frame is a case of its own."""


def task_named(name: str) -> Task:
    task: Task = tasks_module(name).TASKS[name]
    return task


def tasks_module(task: str) -> ModuleType:
    if task not in (owners := analyzer_by_task()) or (module := owners[task].module("tasks")) is None:
        raise ManifestError(f"there is no task {task!r}: choose from {', '.join(owners)}")
    return module


def among_classes(
    classes: Sequence[str] = (), *, ordered: bool = False, is_probability: bool = True
) -> Callable[[Model, Sequence[Example], Sequence[Answer]], list[Question]]:
    """The one question of a model that chooses a class. Without `classes`, they are the model's and the labels'."""

    def questions(model: Model, examples: Sequence[Example], answers: Sequence[Answer]) -> list[Question]:
        known = list(classes or sorted({name.lower() for name in model.card.classes} | {row.label for row in examples}))

        def index_of(label: str | None) -> int:
            return known.index(label.lower()) if label and label.lower() in known else -1

        scores = [{name.lower(): score for name, score in answer.scores.items()} for answer in answers]
        truth = np.array([index_of(example.label) for example in examples])
        said = np.array([index_of(answer.label) for answer in answers])
        probabilities = np.array([[row.get(name, 0.0) for name in known] for row in scores])
        name = model.card.task.capitalize()
        return [Question(name, known, examples, truth, said, probabilities, ordered, is_probability)]

    return questions
