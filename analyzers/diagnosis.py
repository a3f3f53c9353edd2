"""Suggest ICD-10 codes from the share of an examination's pictures that show each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scipy.special import expit

from analyzers.evidence import positive_share
from analyzers.findings import Examination, Finding
from analyzers.looks import Look
from analyzers.models.folder import Model
from analyzers.models.heads import linear_logits
from analyzers.models.runtime import Floats
from analyzers.models.shapes import GRID
from analyzers.samples import Sample, Study

LEAST_SHARE = 0.2
_TOP_PICTURES = 3
_COMPOSITES = {"gastroscopy/CXX": ("C15", "C16"), "colonoscopy/CXX": ("C18", "C20")}
"""The paper's pooled targets, which are not codes."""
_WITNESSES: dict[str, tuple[str, Callable[[Finding], bool]]] = {
    "K51": ("mayo", lambda finding: finding.name == "subscore" and bool(finding.value)),
    "K63.5": ("histology", lambda finding: finding.name == "lesion"),
}
"""Where another analyzer looks for the same thing, a report must not contradict itself."""
_NOTES = {"K51": ["A picture cannot tell ulcerative colitis from other colitis."]}


@dataclass(frozen=True)
class _Scores:
    probabilities: Floats
    patch_logits: Floats


class Diagnosis:
    name = "diagnosis"
    examinations: Sequence[Examination] = ("colonoscopy", "gastroscopy", "capsule")

    def __init__(self, models: dict[str, Model]) -> None:
        self._model = models["diagnosis"]

    def warm_up(self, look: Look) -> None:
        self.measure(look, ())

    def measure(self, best: Look, candidates: Sequence[Look]) -> _Scores:
        # The head is linear in the mean patch, so each patch's own logit is its true share of the answer.
        logits = linear_logits(self._model.weights, best.encoding.patches)
        return _Scores(expit(logits.mean(axis=0)), logits)

    def conclude(self, measured: Sequence[tuple[Sample, _Scores]], study: Study) -> list[Finding]:
        ranked = []
        for index, target in enumerate(self._model.card.classes):
            examination, code = target.split("/")
            frames = [pair for pair in measured if pair[0].examination == examination]
            shown = [pair for pair in frames if pair[1].probabilities[index] >= self._model.card.settings[target]]
            if shown and _is_supported(code, len(shown) / len(frames), study):
                shown.sort(key=lambda pair: -pair[1].probabilities[index])
                ranked.append((len(shown) / len(frames), index, shown, len(frames)))
        ranked.sort(key=lambda entry: -entry[0])
        return [
            finding
            for rank, (_, index, shown, count) in enumerate(ranked, start=1)
            for finding in self._suggestions(rank, index, shown, count, study)
        ]

    def _suggestions(
        self, rank: int, index: int, shown: Sequence[tuple[Sample, _Scores]], count: int, study: Study
    ) -> list[Finding]:
        target = self._model.card.classes[index]
        codes = _COMPOSITES.get(target, (target.split("/")[1],))
        notes = [f"Shown by {len(shown)} of {count} readable picture{'s' * (count > 1)}."]
        if len(codes) > 1:
            notes.append(f"The model does not tell {' from '.join(codes)}.")
        evidence = [
            study.gallery.cite(sample.shot, heatmap=positive_share(scores.patch_logits[:, index].reshape(GRID, GRID)))
            for sample, scores in shown[:_TOP_PICTURES]
        ]
        return [
            Finding(
                analyzer="diagnosis",
                name="suggestion",
                number=rank,
                value=code,
                score=round(len(shown) / count, 3),
                notes=notes + _NOTES.get(code, []),
                evidence=evidence,
                model="diagnosis",
            )
            for code in codes
        ]


def _is_supported(code: str, share: float, study: Study) -> bool:
    witness, confirms = _WITNESSES.get(code, ("", bool))
    if witness in study.findings:
        return any(map(confirms, study.findings[witness]))
    return share >= LEAST_SHARE
