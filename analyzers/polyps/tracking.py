"""Join the sightings of one polyp in a video, so that it is counted once."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from analyzers.frames.evidence import Capture
from analyzers.frames.samples import Sample
from analyzers.media.frames import Mask
from analyzers.models.runtime import Floats
from analyzers.polyps.models import Opinion

_SAME_LESION, _SAME_LESION_LATER = 0.55, 0.9
"""The least cosine between two sightings: while it stays in view, and after it has been out of view."""
_IN_VIEW_SECONDS, _REMEMBERED_SECONDS = 14, 60
"""A lesion is still in view after one window without it."""


@dataclass(frozen=True)
class Sighting:
    capture: Capture
    packed_mask: bytes
    side: int
    presence: float
    appearance: Floats
    opinion: Opinion
    is_given: bool
    is_alone: bool
    """Whether it is a still, or its window is too short for another frame to confirm it."""

    @property
    def mask(self) -> Mask:
        return np.unpackbits(np.frombuffer(self.packed_mask, np.uint8)).reshape(self.side, self.side) > 0


@dataclass
class Lesion:
    sample: Sample
    sightings: list[Sighting] = field(default_factory=list)

    @property
    def presence(self) -> float:
        """That of its second best sighting in a video, where a fold or a bubble rarely looks like a polyp twice."""
        ranked = sorted((seen.presence for seen in self.sightings), reverse=True)
        if len(ranked) == 1:
            return ranked[0] if self.sightings[0].is_alone else 0
        return ranked[1]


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
    return lesions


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
