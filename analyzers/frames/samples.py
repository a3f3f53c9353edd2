"""What remains of a window once its frames are gone, and the study that the windows make up."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from analyzers.annotations import Annotations
from analyzers.errors import MediaError
from analyzers.findings import ENDOSCOPIES, Examination, Origin, Problem, Site
from analyzers.frames.candidates import CandidateFrame
from analyzers.frames.evidence import Capture, Gallery
from analyzers.frames.indication import Indication
from analyzers.media.sources import Source
from analyzers.progress import Progress


@dataclass
class Sample:
    """One still, or the best frame of a 5-second window."""

    capture: Capture
    readable: bool
    view: str
    examination_probabilities: dict[str, float]
    examination: Examination = "other"
    """The kind of examination, settled once the whole recording has been seen."""
    site: Site = Site.UNKNOWN
    site_origin: Origin | None = None
    weight: int = 1
    """The windows that it speaks for, which are several where a capsule recording is only spot-checked."""
    hidden_share: float = 0
    """The share of its view that stool, turbid fluid or foam hides."""

    @classmethod
    def of(cls, frame: CandidateFrame) -> "Sample":
        return cls(frame.capture, frame.is_readable, frame.view, frame.examination, hidden_share=frame.hidden_share)

    @property
    def is_still(self) -> bool:
        return self.capture.seconds is None

    @property
    def is_endoscopy(self) -> bool:
        return self.examination_probabilities.get("other", 0) < 0.5


@dataclass(frozen=True)
class Recording:
    """One video, or all the stills of a study."""

    sources: Sequence[Source]
    samples: Sequence[Sample]


@dataclass
class Study:
    annotations: Annotations
    progress: Progress
    problems: list[Problem]
    recordings: list[Recording] = field(default_factory=list)
    scans: dict[str, Any] = field(default_factory=dict)
    """The finished scans of whole recordings, by the name of the analyzer that asked for each."""
    notes: list[str] = field(default_factory=list)
    gallery: Gallery = field(default_factory=Gallery)
    exhaustive: bool = False
    indication: Indication = field(default_factory=Indication)

    @property
    def samples(self) -> list[Sample]:
        return [sample for recording in self.recordings for sample in recording.samples]

    @property
    def examination(self) -> Examination:
        present = {sample.examination for sample in self.samples}
        return next((kind for kind in ENDOSCOPIES if kind in present), "other")

    def report_problem(self, sop_instance_uid: str, error: MediaError) -> None:
        if all(problem.sop_instance_uid != sop_instance_uid for problem in self.problems):
            self.problems.append(Problem(sop_instance_uid=sop_instance_uid, reason=str(error)))
