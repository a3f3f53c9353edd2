"""What remains of a window once its frames are gone, and what an analyzer does with it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from analyzers.annotations import Annotations
from analyzers.errors import MediaError
from analyzers.evidence import Gallery, Shot
from analyzers.findings import ENDOSCOPIES, Examination, Finding, Origin, Problem, Site
from analyzers.looks import Look
from analyzers.media.sources import Source
from analyzers.progress import Progress

Measure = TypeVar("Measure")


@dataclass
class Sample:
    """One still, or the best frame of a 5-second window."""

    shot: Shot
    readable: bool
    view: str
    examination_probabilities: dict[str, float]
    examination: Examination = "other"
    """Settled once the whole recording has been seen."""
    site: Site = Site.UNKNOWN
    site_origin: Origin | None = None
    weight: int = 1
    """The windows that it speaks for, which are several where a capsule recording is only spot-checked."""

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
    findings: dict[str, list[Finding]] = field(default_factory=dict)
    """Of the analyzers that have concluded, by name."""
    notes: list[str] = field(default_factory=list)
    gallery: Gallery = field(default_factory=Gallery)
    exhaustive: bool = False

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


class Analyzer(Protocol[Measure]):
    name: str
    examinations: Sequence[Examination]

    def warm_up(self, look: Look) -> None:
        """Run each network once."""

    def measure(self, best: Look, candidates: Sequence[Look]) -> Measure | None:
        """Called from any thread for each window that has a readable frame, while its pixels are at hand."""

    def conclude(self, measured: Sequence[tuple[Sample, Measure]], study: Study) -> list[Finding]:
        """Called once, with the measures of frames that belong to one of `examinations`."""
