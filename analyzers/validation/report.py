"""The validation report, as JSON and as one HTML file that needs nothing else."""

import io
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure
from pydantic_core import to_json
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

from analyzers.errors import MediaError
from analyzers.frames.evidence import as_jpeg
from analyzers.media.header import frame_count
from analyzers.media.mucosa import extract_mucosa
from analyzers.media.sources import sources_at
from analyzers.validation.measures import measures_of, worst_errors
from analyzers.validation.questions import Question


def write_report(
    folder: Path,
    title: str,
    questions: Sequence[Question],
    notes: Sequence[str],
    illustrations: Sequence[tuple[str, bytes]] = (),
) -> list[dict[str, Any]]:
    counted = [question for question in (question.counted() for question in questions) if len(question.truth)]
    if left_out := max((len(question.truth) - len(question.counted().truth) for question in questions), default=0):
        notes = [*notes, f"{left_out} cases are not counted: their label is assumed, or lies between two grades."]
    measures = [measures_of(question) | {"answers": _answers(question)} for question in counted]
    sections = [
        found | {"plot": _plot(question), "errors": [_error(question, row) for row in worst_errors(question)]}
        for question, found in zip(counted, measures, strict=True)
    ]
    templates = Environment(autoescape=True, undefined=StrictUndefined)
    templates.filters["base64"] = lambda content: b64encode(content).decode()
    page = templates.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / "report.json").write_bytes(to_json({"title": title, "notes": notes, "questions": measures}, indent=1))
    html = page.render(title=title, notes=notes, sections=sections, illustrations=illustrations)
    (folder / "report.html").write_text(html, encoding="utf-8")
    return measures


def _answers(question: Question) -> list[dict[str, Any]]:
    return [
        {
            "row": example.place,
            "label": question.classes[truth],
            "answer": question.classes[said] if said >= 0 else None,
            "scores": np.round(scores.astype(float), 4).tolist(),
        }
        for example, truth, said, scores in zip(
            question.examples, question.truth, question.predicted, question.probabilities, strict=True
        )
    ]


def _plot(question: Question) -> bytes:
    figure, assessed = Figure((9, 4.2), layout="constrained"), question.predicted >= 0
    roc, calibration = figure.subplots(1, 2)
    for index, (name, truth, _, score) in enumerate(question.splits()):
        truth, score = truth[assessed], np.clip(score[assessed], 0, 1)
        style: dict[str, Any] = {"label": name, "linestyle": ("-", "--", "-.", ":")[index % 4]}
        if 0 < truth.sum() < len(truth):
            roc.plot(*roc_curve(truth, score)[:2], **style)
            if question.is_probability:
                calibration.plot(
                    *calibration_curve(truth, score, n_bins=8, strategy="quantile")[::-1], marker="o", **style
                )
    roc.set(title="ROC", xlabel="1 - specificity", ylabel="Sensitivity")
    calibration.set(
        title="Calibration", xlabel="Stated probability", ylabel="Observed share", visible=question.is_probability
    )
    for axes in (roc, calibration):
        if axes.lines:
            axes.legend(loc="lower right")
        axes.plot([0, 1], [0, 1], color="0.8", linewidth=1, zorder=0)
    figure.savefig(file := io.BytesIO(), format="png", dpi=110)
    return file.getvalue()


def _error(question: Question, row: int) -> tuple[str, bytes]:
    example, said = question.examples[row], question.predicted[row]
    label, answer, score = (
        question.classes[question.truth[row]],
        question.classes[said],
        question.probabilities[row, said],
    )
    caption = f"Labelled {label}, answered {answer} ({score:.2f}). {Path(example.place).name}"
    if example.shown:
        return caption, example.shown
    with suppress(MediaError, StopIteration):
        source = sources_at(example.file)[0]
        frame = next(islice(source.frames(skim=True), frame_count(source.header) // 3, None))
        return caption, as_jpeg(extract_mucosa(frame.pixels()).model_input())
    return caption, b""
