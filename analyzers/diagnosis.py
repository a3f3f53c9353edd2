"""Suggest ICD-10 codes from the share of an examination's pictures that show each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from analyzers.evidence import positive_share
from analyzers.findings import Examination, Finding
from analyzers.looks import Look
from analyzers.models import published
from analyzers.models.folder import Model
from analyzers.models.heads import linear_logits
from analyzers.models.runtime import Floats
from analyzers.samples import Sample, Study

LEAST_SHARE = 0.2
_TOP_PICTURES = 3
_POSSIBLE, _SURELY_NOT = 0.001, -20
"""A network for one kind of examination is spared a picture that is plainly of another."""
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
        self._model = model = models["diagnosis"]
        targets = model.card.classes if model.card.recipe == "per-code" else ()
        self._networks = {target: published.compile_published(model, f"{target}/") for target in targets}

    def warm_up(self, look: Look) -> None:
        self._cell_logits(look, self.examinations)

    def measure(self, best: Look, candidates: Sequence[Look]) -> _Scores:
        # The head is linear in the mean cell, so each cell's own logit is its true share of the answer.
        logits = self._cell_logits(best, [kind for kind, share in best.examination.items() if share > _POSSIBLE])
        return _Scores(expit(logits.mean(axis=0)), logits)

    def _cell_logits(self, look: Look, examinations: Sequence[str]) -> Floats:
        if not self._networks:
            return linear_logits(self._model.weights, look.encoding.patches)
        picture = published.equalized(look.mucosa.model_input(side := published.side_of(self._model)))
        logits = np.full(((-(-side // 32)) ** 2, len(self._networks)), _SURELY_NOT, np.float32)
        for index, (target, network) in enumerate(self._networks.items()):
            if target.split("/")[0] in examinations:
                logits[:, index] = network(picture)[:, 0]
        return logits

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
        codes = codes_in(target)
        notes = [f"Shown by {len(shown)} of {count} readable picture{'s' * (count > 1)}."]
        if len(codes) > 1:
            notes.append(f"The model does not tell {' from '.join(codes)}.")
        evidence = [
            study.gallery.cite(sample.shot, heatmap=positive_share(published.as_square(scores.patch_logits[:, index])))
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


def codes_in(target: str) -> tuple[str, ...]:
    return _COMPOSITES.get(target, (target.split("/")[1],))


def _is_supported(code: str, share: float, study: Study) -> bool:
    witness, confirms = _WITNESSES.get(code, ("", bool))
    if witness in study.findings:
        return any(map(confirms, study.findings[witness]))
    return share >= LEAST_SHARE
