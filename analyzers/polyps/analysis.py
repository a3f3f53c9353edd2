"""Find polyps, count each once, and predict its histology."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from analyzers.findings import INDETERMINATE, Finding, Note, NoteKind, Site
from analyzers.frames.analyzer import Analyzer
from analyzers.frames.candidates import CandidateFrame
from analyzers.frames.evidence import Capture
from analyzers.frames.samples import Sample, Study
from analyzers.media.frames import Mask, resize_mask
from analyzers.models.folder import Model
from analyzers.models.heads import compile_patch_scorer
from analyzers.models.runtime import Floats
from analyzers.models.shapes import GRID, WIDTH
from analyzers.polyps.declaration import LESION
from analyzers.polyps.models import Opinion, histology_classifier
from analyzers.polyps.outlines import Outline, outlines_in, parts_of

_EXTRA_FRAMES, _SECONDS_APART = 3, 0.9
_MOST_IN_A_FRAME = 4
_LEAST_PIXELS = 20
"""The size across, below which a lesion's surface cannot be judged."""
_SAME_LESION, _SAME_LESION_LATER = 0.55, 0.9
"""The least cosine between two sightings: while it stays in view, and after it has been out of view."""
_IN_VIEW_SECONDS, _REMEMBERED_SECONDS = 10, 60
_LEAST_LIGHT_SHARE = 0.1
_DOUBT_BY_VIEW = {"intervention": "dye or an instrument is in view"}


@dataclass(frozen=True)
class Sighting:
    capture: Capture
    packed_mask: bytes
    side: int
    confidence: float
    appearance: Floats
    opinion: Opinion
    is_given: bool

    @property
    def mask(self) -> Mask:
        return np.unpackbits(np.frombuffer(self.packed_mask, np.uint8)).reshape(self.side, self.side) > 0


@dataclass
class Lesion:
    sample: Sample
    sightings: list[Sighting] = field(default_factory=list)


class Polyps(Analyzer[list[Sighting]]):
    examinations = ("colonoscopy",)
    keeps_first_measure = True

    def __init__(self, models: dict[str, Model]) -> None:
        super().__init__(models)
        self._finder, self._model = models["lesions"], models["histology"]
        self._score_cells = compile_patch_scorer(self._finder.weights, self._finder.identity.sha256)
        self._classify = histology_classifier(self._model)

    def warm_up(self, candidate: CandidateFrame) -> None:
        self._outlines(candidate)
        self._classify(candidate.mucosa, candidate.mucosa.visible)

    def measure(self, best: CandidateFrame, candidates: Sequence[CandidateFrame]) -> list[Sighting] | None:
        if not (found := self._outlines(best)):
            return None
        others = filter(CandidateFrame.is_intact, _spread_around(best, candidates))
        seen = [
            (best, found),
            *((candidate, self._outlines(candidate)) for candidate in others if candidate.is_readable),
        ]
        # A fold or a bubble that looks like a polyp in one frame rarely does so a second later.
        if len(seen) > 1 and not any(outlines for _, outlines in seen[1:]):
            return None
        seen.sort(key=lambda pair: pair[0].frame.number)
        return [self._sighting(candidate, outline) for candidate, outlines in seen for outline in outlines]

    def conclude(self, measured: Sequence[tuple[Sample, list[Sighting]]], study: Study) -> list[Finding]:
        if study.examination == "colonoscopy":
            study.notes.append("Polyps were sought in sampled frames and stills only. This report excludes none.")
        return [self._finding(number, lesion, study) for number, lesion in enumerate(track(measured), start=1)]

    def _outlines(self, candidate: CandidateFrame) -> list[Outline]:
        if candidate.given_mask is not None:
            return [Outline(part, 1.0) for part in parts_of(candidate.mucosa.place(candidate.given_mask))]
        logits = self._score_cells(candidate.encoding.shared)
        return outlines_in(logits, self._finder.card.settings["threshold"])[:_MOST_IN_A_FRAME]

    def _sighting(self, candidate: CandidateFrame, outline: Outline) -> Sighting:
        mask = outline.mask
        coverage = mask.reshape(GRID, -1, GRID, len(mask) // GRID).mean(axis=(1, 3)).ravel()
        appearance = (coverage @ candidate.encoding.patches[:, :WIDTH]).astype(np.float32)
        unit = appearance / np.linalg.norm(appearance)
        packed, is_given = np.packbits(mask).tobytes(), candidate.given_mask is not None
        return Sighting(
            candidate.capture, packed, len(mask), outline.confidence, unit, self._opinion(candidate, mask), is_given
        )

    def _opinion(self, candidate: CandidateFrame, mask: Mask) -> Opinion:
        if self._model.card.settings.get(f"share of {candidate.view}", 0) < _LEAST_LIGHT_SHARE:
            return Opinion(
                doubt=_DOUBT_BY_VIEW.get(
                    candidate.view, f"the model was not trained on {candidate.view.replace('-', ' ')}"
                )
            )
        if resize_mask(mask, *candidate.mucosa.box[2:]).sum() < 0.75 * _LEAST_PIXELS**2:
            return Opinion(doubt="it is too small in the picture")
        return self._classify(candidate.mucosa, mask)

    def _finding(self, number: int, lesion: Lesion, study: Study) -> Finding:
        value, probabilities, doubts = decide(
            [seen.opinion for seen in lesion.sightings], self._model.card.settings["threshold"]
        )
        clearest = sorted(
            lesion.sightings, key=lambda seen: (seen.opinion.choice == value, seen.confidence), reverse=True
        )
        notes = [Note(NoteKind.CAVEAT, doubt) for doubt in doubts]
        if lesion.sightings[0].is_given:
            notes.append(Note(NoteKind.CAVEAT, "The outline was given, not found."))
        if len(lesion.sightings) > 1:
            notes.append(Note(NoteKind.DETAIL, f"One lesion, followed through {len(lesion.sightings)} frames."))
        origin = lesion.sample.site_origin
        return LESION.finding(
            value,
            None if lesion.sample.site == Site.UNKNOWN else lesion.sample.site,
            number=number,
            site_origin=[origin] if origin else [],
            probabilities=probabilities,
            notes=notes,
            evidence=[study.gallery.cite(seen.capture, lesion=seen.mask) for seen in clearest[:3]],
            model="histology",
        )


def _spread_around(best: CandidateFrame, candidates: Sequence[CandidateFrame]) -> list[CandidateFrame]:
    chosen = [best]
    for candidate in sorted(candidates, key=lambda candidate: -candidate.frame.preference):
        if all(candidate.seconds_from(other) >= _SECONDS_APART for other in chosen):
            chosen.append(candidate)
    return chosen[1 : 1 + _EXTRA_FRAMES]


def track(measured: Sequence[tuple[Sample, list[Sighting]]]) -> list[Lesion]:
    """Join each sighting in a video to the recent lesion that it most resembles. Stills are never joined."""
    lesions: list[Lesion] = []
    recent: list[Lesion] = []
    for sample, sightings in measured:
        for sighting in sightings:
            recent = [lesion for lesion in recent if _seconds_since(lesion, sighting) <= _REMEMBERED_SECONDS]
            fits = [(_resemblance(lesion, sighting), index) for index, lesion in enumerate(recent)]
            resemblance, index = max(fits, default=(0, 0))
            if not resemblance:
                lesions.append(Lesion(sample))
                recent.append(lesions[-1])
            recent[index if resemblance else -1].sightings.append(sighting)
    # In a video where the same frames confirmed a larger lesion, a second one seen once is no lesion.
    crowded = {
        id(seen) for _, sightings in measured if len({s.capture.frame for s in sightings}) > 1 for seen in sightings
    }
    return [lesion for lesion in lesions if len(lesion.sightings) > 1 or id(lesion.sightings[0]) not in crowded]


def _seconds_since(lesion: Lesion, new: Sighting) -> float:
    last = lesion.sightings[-1].capture
    if last.sop_instance_uid != new.capture.sop_instance_uid or last.seconds is None or new.capture.seconds is None:
        return np.inf
    return new.capture.seconds - last.seconds


def _resemblance(lesion: Lesion, new: Sighting) -> float:
    if lesion.sightings[-1].capture.frame == new.capture.frame:
        return 0
    gap = _seconds_since(lesion, new)
    cosine = max(float(seen.appearance @ new.appearance) for seen in lesion.sightings[-8:])
    return cosine if cosine >= (_SAME_LESION if gap <= _IN_VIEW_SECONDS else _SAME_LESION_LATER) else 0


def decide(opinions: Sequence[Opinion], threshold: float) -> tuple[str, dict[str, float], list[str]]:
    """The class that most frames chose, provided that it is probable enough over all of them."""
    usable = [opinion.probabilities for opinion in opinions if opinion.probabilities]
    if not usable:
        return (
            INDETERMINATE,
            {},
            [f"No prediction, as {Counter(opinion.doubt for opinion in opinions).most_common(1)[0][0]}."],
        )
    probabilities = {name: round(fmean(shares[name] for shares in usable), 4) for name in usable[0]}
    choice = Counter(opinion.choice for opinion in opinions if opinion.choice).most_common(1)[0][0]
    if probabilities[choice] < threshold:
        return INDETERMINATE, probabilities, [f"No class reached a probability of {threshold:.0%}."]
    return choice, probabilities, []


ANALYZER = Polyps
