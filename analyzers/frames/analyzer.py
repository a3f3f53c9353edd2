"""What the pipeline asks of an analyzer. Only `conclude` is required."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from analyzers.findings import Examination, Finding
from analyzers.frames.candidates import CandidateFrame
from analyzers.frames.samples import Sample, Study
from analyzers.frames.scans import RecordingScan
from analyzers.models.folder import Model

Measure = TypeVar("Measure")
Measures = dict[str, Any]
"""A window's measures, by the analyzer's name."""


@dataclass(eq=False)
class Examined:
    """One window, as far as it has been measured."""

    sample: Sample
    measures: Measures
    look_again: Callable[[], "Examined"] | None = None
    """A search for the window's best frame. It holds all its frames, so it is dropped once it cannot be needed."""


class WindowSearch(Protocol):
    """A follower of one video's windows that may have some of them searched for a better frame."""

    def wants(self, window: Examined) -> bool: ...

    def follow(self, window: Examined) -> None: ...

    def end_segment(self) -> None: ...


class Analyzer(ABC, Generic[Measure]):
    examinations: Sequence[Examination] = ()
    wants_unreadable_frames = False
    """Whether `measure` also gets a window's best frame where no frame is readable."""
    keeps_first_measure = False
    """Whether what a window's first frame showed stays found when a better frame is chosen."""

    def __init__(self, models: dict[str, Model]) -> None:
        self.models = models

    def warm_up(self, candidate: CandidateFrame) -> None:
        """Run each network once."""

    def measure(self, best: CandidateFrame, candidates: Sequence[CandidateFrame]) -> Measure | None:
        """Measure one window while its pixels are at hand. Any thread may call this."""
        return None

    def window_search(self, declared: Examination | None) -> WindowSearch | None:
        return None

    def whole_recording(self, study: Study) -> RecordingScan[Any] | None:
        """A request for every frame of some recordings, which the pipeline serves before `conclude`."""
        return None

    @abstractmethod
    def conclude(self, measured: Sequence[tuple[Sample, Measure]], study: Study) -> list[Finding]:
        """The observed findings, from the measures of frames that belong to one of `examinations`."""
