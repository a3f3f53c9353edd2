"""The cleansing score of each frame of a capsule recording."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from analyzers.cleansing.declaration import CITED_FRAMES
from analyzers.cleansing.models import LENS, SIDE, FrameScorer, lens_view, score_of
from analyzers.findings import FLEXIBLE_ENDOSCOPIES, Evidence, TimelinePoint
from analyzers.frames.candidates import CandidateFrame
from analyzers.frames.samples import Recording, Sample, Study
from analyzers.frames.scans import RecordedFrame, RecordingScan
from analyzers.media.frames import Picture, resize
from analyzers.models.folder import Model

_LEAST_VIDEO_FRAMES, _LEAST_STILLS = 30, 50
_MOST_SCORED = 12_000
"""The number of evenly spaced frames whose mean has a standard error of about 0.01."""


@dataclass(frozen=True)
class Scored:
    recorded: RecordedFrame
    view: Picture
    at_least: tuple[float, ...]

    @property
    def score(self) -> int:
        return score_of(np.array(self.at_least))


class CleansingScan(RecordingScan[Scored | None]):
    def __init__(self, capsule: Sequence[Recording], study: Study, scorer: FrameScorer, models: dict[str, Model]):
        # Stills beside a video are frames that someone picked from it.
        videos = [part for part in capsule if part.samples[0].capture.seconds is not None]
        super().__init__("Scoring cleansing", videos or capsule, study.annotations.small_bowel, _MOST_SCORED)
        self._scorer, self._models = scorer, models
        self._least_frames = _LEAST_VIDEO_FRAMES if videos else _LEAST_STILLS
        self._usual_boxes = {id(part): _usual_box(part) for part in self.recordings}
        self._dirtiest: list[tuple[bool, float, int, Scored]] = []
        """A heap, which frames outside the body leave first. It holds every frame of a few stills."""
        self.scores: list[int] = []
        self.moments: list[tuple[TimelinePoint, Sample | None]] = []
        """The place of each score, with the latest sample before it."""
        self.blank_frames = 0
        self.cited: list[tuple[Scored, Evidence]] = []
        """Every frame if there are too few for a verdict, and else the dirtiest."""

    @property
    def has_too_few_frames(self) -> bool:
        return len(self.scores) < self._least_frames

    def includes(self, recorded: RecordedFrame) -> bool:
        if (sample := recorded.sample) and recorded.frame.seconds is None:
            return sample.examination == "capsule"
        # A window that was not recognized is scored, as the murkiest may be among them.
        return sample is None or sample.examination not in FLEXIBLE_ENDOSCOPIES

    def measure(self, recorded: RecordedFrame) -> Scored | None:
        own = recorded.sample if recorded.frame.seconds is None else None
        box = own.capture.box if own else self._usual_boxes[id(recorded.recording)]
        view = lens_view(recorded.frame.pixels(), box, self._scorer.side)
        return None if _shows_nothing(view) else Scored(recorded, view, tuple(self._scorer.at_least(view).tolist()))

    def keep(self, recorded: RecordedFrame, measure: Scored | None) -> None:
        if measure is None:
            self.blank_frames += 1
            return
        uid, frame, latest = recorded.sop_instance_uid, recorded.frame, recorded.latest_sample
        point = TimelinePoint(sop_instance_uid=uid, frame=frame.number, seconds=frame.seconds, value=None)
        self.moments.append((point, latest))
        self.scores.append(measure.score)
        is_inside = latest is None or latest.is_endoscopy
        heapq.heappush(self._dirtiest, (is_inside, -sum(measure.at_least), -len(self.scores), measure))
        if len(self._dirtiest) > _LEAST_STILLS:
            heapq.heappop(self._dirtiest)

    def finish(self, study: Study) -> None:
        is_few = self.has_too_few_frames
        ordered = sorted(self._dirtiest, key=lambda entry: entry[2] if is_few else entry[:3], reverse=True)
        cited = ((scored, evidence) for *_, scored in ordered if (evidence := self._cite(scored, study)))
        self.cited = list(islice(cited, None if is_few else CITED_FRAMES))

    def _cite(self, scored: Scored, study: Study) -> Evidence | None:
        """The frame as evidence, if it is endoscopy: a capsule films faces and rooms before it is swallowed."""
        candidate = CandidateFrame(scored.recorded.sop_instance_uid, scored.recorded.frame, self._models)
        if not candidate.is_endoscopy:
            return None
        return study.gallery.cite(candidate.capture, heatmap=self._scorer.dirt_map(scored.view))


def _usual_box(recording: Recording) -> Sequence[float]:
    boxes = [sample.capture.box for sample in recording.samples if sample.examination == "capsule"]
    return [float(side) for side in np.median(boxes, axis=0)]


def _shows_nothing(view: Picture) -> bool:
    """Whether it is a gap in the signal or a page of text: flat, or without any colour."""
    pixels = resize(view, SIDE, SIDE)[::4, ::4][LENS[::4, ::4]]
    return bool(pixels.std(axis=0).max() < 3 or np.median(np.ptp(pixels, axis=1)) < 3)
