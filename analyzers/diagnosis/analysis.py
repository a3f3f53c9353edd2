"""Suggest ICD-10 codes from the share of an examination's pictures that show each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from analyzers.diagnosis.declaration import CITED_PICTURES, SUGGESTION, codes_in
from analyzers.findings import Finding, Note, NoteKind
from analyzers.frames.analyzer import Analyzer
from analyzers.frames.candidates import CandidateFrame
from analyzers.frames.evidence import positive_share
from analyzers.frames.samples import Sample, Study
from analyzers.models import published
from analyzers.models.folder import Model
from analyzers.models.heads import linear_logits
from analyzers.models.runtime import Floats
from analyzers.utilities.words import counted

_POSSIBLE, _SURELY_NOT = 0.001, -20
"""The least probability of an examination for which its network runs, and the logit given where it does not."""


@dataclass(frozen=True)
class _Scores:
    probabilities: Floats
    patch_logits: Floats


class Diagnosis(Analyzer[_Scores]):
    examinations = ("colonoscopy", "gastroscopy", "capsule")

    def __init__(self, models: dict[str, Model]) -> None:
        super().__init__(models)
        self._model = model = models["diagnosis"]
        targets = model.card.classes if model.card.recipe == "per-code" else ()
        self._networks = {target: published.compile_published(model, f"{target}/") for target in targets}

    def warm_up(self, candidate: CandidateFrame) -> None:
        self._cell_logits(candidate, self.examinations)

    def measure(self, best: CandidateFrame, candidates: Sequence[CandidateFrame]) -> _Scores:
        # The head is linear in the mean cell, so each cell's own logit is its true share of the answer.
        logits = self._cell_logits(best, [kind for kind, share in best.examination.items() if share > _POSSIBLE])
        return _Scores(expit(logits.mean(axis=0)), logits)

    def _cell_logits(self, candidate: CandidateFrame, examinations: Sequence[str]) -> Floats:
        if not self._networks:
            return linear_logits(self._model.weights, candidate.encoding.patches)
        picture = published.equalized(candidate.mucosa.model_input(side := published.side_of(self._model)))
        logits = np.full(((-(-side // 32)) ** 2, len(self._networks)), _SURELY_NOT, np.float32)
        for index, (target, network) in enumerate(self._networks.items()):
            if target.split("/")[0] in examinations:
                logits[:, index] = network(picture)[:, 0]
        return logits

    def conclude(self, measured: Sequence[tuple[Sample, _Scores]], study: Study) -> list[Finding]:
        ranked = []
        for index, target in enumerate(self._model.card.classes):
            examination = target.split("/")[0]
            frames = [pair for pair in measured if pair[0].examination == examination]
            shown = [pair for pair in frames if pair[1].probabilities[index] >= self._model.card.settings[target]]
            if shown and not (target.split("/")[1].startswith("K51") and _rules_out_k51(len(shown), study)):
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
        notes = [Note(NoteKind.DETAIL, f"Shown by {len(shown)} of {counted(count, 'readable picture')}.")]
        if len(codes) > 1:
            notes.append(Note(NoteKind.CAVEAT, f"The model does not tell {' from '.join(codes)}."))
        if codes[0].startswith("K51"):
            notes.append(Note(NoteKind.CAVEAT, "A picture cannot tell ulcerative colitis from other colitis."))
        evidence = [
            study.gallery.cite(
                sample.capture, heatmap=positive_share(published.as_square(scores.patch_logits[:, index]))
            )
            for sample, scores in shown[:CITED_PICTURES]
        ]
        share = round(len(shown) / count, 3)
        return [
            SUGGESTION.finding(code, number=rank, score=share, notes=notes, evidence=evidence, model="diagnosis")
            for code in codes
        ]


def _rules_out_k51(pictures: int, study: Study) -> bool:
    """Colitis is continuous, so one red picture among others is no sign of it."""
    return study.indication.mentions_crohns or pictures < min(2, len(study.samples))


ANALYZER = Diagnosis
