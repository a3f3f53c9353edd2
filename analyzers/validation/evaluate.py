"""Score a model on a manifest, through the path that serves patients."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from analyzers.diagnosis import codes_in
from analyzers.errors import ManifestError, MediaError
from analyzers.models.folder import Model, ModelChoice, load_model
from analyzers.parallel import THREADS
from analyzers.patch_method import NOT_HISTOLOGY
from analyzers.pipeline import Pipeline
from analyzers.progress import Progress
from analyzers.training.diagnosis import codes_of
from analyzers.training.manifest import Example, SegmentNames, plain_label, read_manifest
from analyzers.training.picking import Picker
from analyzers.training.run import recipe_of
from analyzers.validation.leaks import Seen
from analyzers.validation.questions import Question
from analyzers.validation.report import write_report
from analyzers.validation.serving import GATES, Answer, answer_for

Case = Sequence[Example]


@dataclass(frozen=True)
class Evaluation:
    helpers: ModelChoice
    """The models for every other task."""
    progress: Progress
    segment_names: SegmentNames = field(default_factory=dict)

    def run(
        self, folder: Path, manifest: Path, out: Path, against: Path | None = None, reader: str = ""
    ) -> list[dict[str, Any]]:
        model = load_model(folder)
        task, labels = model.card.task, recipe_of(model.card.task).labels
        rows = read_manifest(manifest, labels, task, self.segment_names)
        notes = [f"Each case went through the node's analysis. The model's hash is {model.identity.sha256}."]
        for tested in filter(None, (folder, against)):
            name = load_model(tested, task).card.name
            if seen := Seen.by(tested):
                seen.refuse_overlap(rows, tested)
            else:
                notes.append(f"{name} has no record of its training set, so an overlap with it could not be checked.")
        for row in rows if reader else ():
            if (grade := row.cells.get(reader.lower())) is None:
                raise ManifestError(f"{manifest} has no column {reader!r}")
            if grade and not labels.accepts(plain_label(grade)):
                raise ManifestError(f"{row.place}: {grade!r} in the column {reader!r} is not {labels.description}")
        out.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out) as scratch:
            cases = self._cases(task, rows, Path(scratch))
            answers = self._answers(folder, task, cases)
            examples = [replace(case[0], shown=answer.picture) for case, answer in zip(cases, answers, strict=True)]
            questions = questions_of(model, examples, answers)
            if against or reader:
                read = [Answer(plain_label(row.cells.get(reader.lower(), "")) or None) for row in examples]
                theirs = questions_of(model, examples, self._answers(against, task, cases) if against else read)
                name = f"the model in {against}" if against else f"the column {reader}"
                questions = [replace(a, rival=(name, b.predicted)) for a, b in zip(questions, theirs, strict=True)]
            return write_report(out, f"{model.card.name} on {manifest.name}", questions, notes)

    def _cases(self, task: str, rows: Sequence[Example], scratch: Path) -> list[Case]:
        if task in GATES:
            picker = Picker(task, self.helpers.load(), scratch, self.segment_names)
            return [[picture] for picture in picker.pictures(rows, self.progress)[0]]
        cases = defaultdict(list)
        for row in rows:
            cases[row.case].append(row)
        return list(cases.values())

    def _answers(self, folder: Path, task: str, cases: Sequence[Case]) -> list[Answer]:
        pipeline, answers = Pipeline(self.helpers.model_copy(update={task: folder})), []

        def answer(case: Case) -> Answer:
            try:
                return answer_for(pipeline, task, case, self.segment_names)
            except MediaError as error:
                raise ManifestError(f"{case[0].place}: {error}") from error

        with ThreadPoolExecutor(THREADS) as pool:
            for found in pool.map(answer, cases):
                answers.append(found)
                self.progress(f"Scoring with {folder.name}", len(answers) / len(cases))
        return answers


def questions_of(model: Model, examples: Sequence[Example], answers: Sequence[Answer]) -> list[Question]:
    task = model.card.task
    if task == "diagnosis":
        return [_of_code(target, examples, answers) for target in model.card.classes]
    fixed = {"readability": ("0", "1"), "lesions": ("none", "polyp")}.get(task) or recipe_of(task).labels.classes
    named = {name.lower() for name in model.card.classes if name not in NOT_HISTOLOGY}
    classes = list(fixed or sorted(named | {example.label for example in examples}))

    def index_of(label: str | None) -> int:
        return classes.index(label.lower()) if label and label.lower() in classes else -1

    scores = [{name.lower(): score for name, score in answer.scores.items()} for answer in answers]
    return [
        Question(
            task.capitalize(),
            classes,
            examples,
            np.array([index_of(example.label) for example in examples]),
            np.array([index_of(answer.label) for answer in answers]),
            np.array([[row.get(name, 0.0) for name in classes] for row in scores]),
            ordered=task in ("mayo", "cleansing"),
            is_probability=task != "lesions",
        )
    ]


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
