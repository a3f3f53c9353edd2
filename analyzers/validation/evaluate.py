"""Score a model on a manifest, through the path that serves patients."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from analyzers.datasets.manifest import Example, SegmentNames, plain_label, read_manifest
from analyzers.datasets.picking import Picker
from analyzers.errors import ManifestError, MediaError
from analyzers.models.folder import ModelChoice, load_model
from analyzers.pipeline import Pipeline
from analyzers.progress import Progress
from analyzers.utilities.parallel import THREADS
from analyzers.validation.leaks import Seen
from analyzers.validation.report import write_report
from analyzers.validation.serving import Answer, Case
from analyzers.validation.tasks import task_named

Rows = Sequence[Example]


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
        task, labels = model.card.task, task_named(model.card.task).labels
        questions_of = task_named(task).questions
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

    def _cases(self, task: str, rows: Sequence[Example], scratch: Path) -> list[Rows]:
        if task_named(task).judges_single_frames:
            picker = Picker(task, task_named(task).picking, self.helpers.load(), scratch, self.segment_names)
            return [[picture] for picture in picker.pictures(rows, self.progress)[0]]
        cases = defaultdict(list)
        for row in rows:
            cases[row.case].append(row)
        return list(cases.values())

    def _answers(self, folder: Path, task: str, cases: Sequence[Rows]) -> list[Answer]:
        pipeline, answers = Pipeline(self.helpers.model_copy(update={task: folder})), []

        def answer(case: Rows) -> Answer:
            try:
                return task_named(task).answer(Case(pipeline, case, self.segment_names))
            except MediaError as error:
                raise ManifestError(f"{case[0].place}: {error}") from error

        with ThreadPoolExecutor(THREADS) as pool:
            for found in pool.map(answer, cases):
                answers.append(found)
                self.progress(f"Scoring with {folder.name}", len(answers) / len(cases))
        return answers
