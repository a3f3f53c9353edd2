"""What remains of a window once its frames are gone, and what an analyzer does with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from analyzers.evidence import Gallery, Shot
from analyzers.findings import Examination, Finding, Origin, Site
from analyzers.looks import Look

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


@dataclass(frozen=True)
class Study:
    examination: Examination
    samples: Sequence[Sample]
    gallery: Gallery


class Analyzer(Protocol[Measure]):
    name: str
    examinations: Sequence[Examination]

    def measure(self, best: Look, candidates: Sequence[Look]) -> Measure | None:
        """Called for each window that has a readable frame, while its pixels are at hand."""

    def conclude(self, measured: Sequence[tuple[Sample, Measure]], study: Study) -> list[Finding]:
        """Called once, with the measures of frames that belong to one of `examinations`."""
