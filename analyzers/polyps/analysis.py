"""Find polyps, count each once, and predict its histology."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from analyzers.findings import INDETERMINATE, Finding, Note, NoteKind, Site
from analyzers.frames.analyzer import Analyzer
from analyzers.frames.candidates import CandidateFrame
from analyzers.frames.outlines import Outline, by_patch
from analyzers.frames.samples import Sample, Study
from analyzers.media.frames import Mask, resize_mask
from analyzers.models.folder import Model
from analyzers.models.shapes import WIDTH
from analyzers.polyps.declaration import LESION
from analyzers.polyps.models import Opinion, histology_classifier
from analyzers.polyps.tracking import Lesion, Sighting, track
from analyzers.utilities.discount import discounted

_EXTRA_FRAMES, _SECONDS_APART = 3, 0.9
_MOST_IN_A_FRAME = 4
_VIDEO_COUNTS_AS = 3
"""The stills that a video counts as. It is fixed, or a long video would hide a polyp that a short one reports."""
_WORTH_FOLLOWING = 0.2
"""The presence from which an outline in a video is looked for in other frames."""
_PLAIN_THROUGH_BLUR = 0.95
"""The same in an unreadable frame, which counts only in video and only for a calibrated model."""
_LEAST_PIXELS = 20
"""The size across, below which a lesion's surface cannot be judged."""
_LEAST_LIGHT_SHARE = 0.1
_DOUBT_BY_VIEW = {"intervention": "dye or an instrument is in view"}


class Polyps(Analyzer[list[Sighting]]):
    examinations = ("colonoscopy",)
    keeps_first_measure = True
    wants_unreadable_frames = True

    def __init__(self, models: dict[str, Model]) -> None:
        super().__init__(models)
        self._model, settings = models["histology"], models["lesions"].card.settings
        self._threshold, self._discount = settings["threshold"], settings.get("discount", 0)
        self._classify = histology_classifier(self._model)

    def warm_up(self, candidate: CandidateFrame) -> None:
        self._classify(candidate.mucosa, next((one.mask for one in candidate.outlines), candidate.mucosa.visible))

    def measure(self, best: CandidateFrame, candidates: Sequence[CandidateFrame]) -> list[Sighting] | None:
        others = _spread_around(best, candidates)
        if not (best.is_readable or (others and self._discount)) or not _followed(best):
            return None
        frames = [best, *(other for other in others if other.is_intact() and (other.is_readable or self._discount))]
        if not any(frame.polyps for frame in frames):
            return None
        return [
            self._sighting(frame, outline, is_alone=not others)
            for frame in sorted(frames, key=lambda candidate: candidate.frame.number)
            for outline in (_followed(frame) if others else frame.polyps[:_MOST_IN_A_FRAME])
        ]

    def conclude(self, measured: Sequence[tuple[Sample, list[Sighting]]], study: Study) -> list[Finding]:
        if study.examination == "colonoscopy":
            study.notes.append("Polyps were sought in sampled frames and stills only. This report excludes none.")
        stills = sum(sample.readable for sample in study.samples if sample.is_still)
        stills_to_an_alarm = stills / max(1, sum(sample.is_still for sample, _ in measured))
        findings: list[Finding] = []
        for lesion in track(measured):
            pictures = stills_to_an_alarm if lesion.sample.is_still else _VIDEO_COUNTS_AS
            if (presence := discounted(lesion.presence, pictures, self._discount)) >= self._threshold:
                findings.append(self._finding(len(findings) + 1, lesion, presence, study))
        return findings

    def _sighting(self, candidate: CandidateFrame, outline: Outline, *, is_alone: bool) -> Sighting:
        mask = outline.mask
        appearance = by_patch(mask) @ candidate.encoding.patches[:, :WIDTH]
        return Sighting(
            candidate.capture,
            np.packbits(mask).tobytes(),
            len(mask),
            outline.presence,
            appearance / np.linalg.norm(appearance),
            self._opinion(candidate, mask),
            is_given=candidate.given_mask is not None,
            is_alone=is_alone,
        )

    def _opinion(self, candidate: CandidateFrame, mask: Mask) -> Opinion:
        if not candidate.is_readable:
            return Opinion(doubt="the frame is too blurred, dark or bright")
        if self._model.card.settings.get(f"share of {candidate.view}", 0) < _LEAST_LIGHT_SHARE:
            return Opinion(
                doubt=_DOUBT_BY_VIEW.get(
                    candidate.view, f"the model was not trained on {candidate.view.replace('-', ' ')}"
                )
            )
        if resize_mask(mask, *candidate.mucosa.box[2:]).sum() < 0.75 * _LEAST_PIXELS**2:
            return Opinion(doubt="it is too small in the picture")
        return self._classify(candidate.mucosa, mask)

    def _finding(self, number: int, lesion: Lesion, presence: float, study: Study) -> Finding:
        value, probabilities, doubts = decide(
            [seen.opinion for seen in lesion.sightings], self._model.card.settings["threshold"]
        )
        clearest = sorted(
            lesion.sightings, key=lambda seen: (seen.opinion.choice == value, seen.presence), reverse=True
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
            presence=round(presence, 4) if self._discount and not lesion.sightings[0].is_given else None,
            probabilities=probabilities,
            notes=notes,
            evidence=[study.gallery.cite(seen.capture, lesion=seen.mask) for seen in clearest[:3]],
            model="histology",
        )


def _followed(candidate: CandidateFrame) -> list[Outline]:
    least = _WORTH_FOLLOWING if candidate.is_readable else _PLAIN_THROUGH_BLUR
    outlines = candidate.outlines if candidate.is_endoscopy else []
    return [outline for outline in outlines if outline.presence >= least][:_MOST_IN_A_FRAME]


def _spread_around(best: CandidateFrame, candidates: Sequence[CandidateFrame]) -> list[CandidateFrame]:
    chosen = [best]
    for candidate in sorted(candidates, key=lambda candidate: -candidate.frame.preference):
        if all(candidate.seconds_from(other) >= _SECONDS_APART for other in chosen):
            chosen.append(candidate)
    return chosen[1 : 1 + _EXTRA_FRAMES]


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
