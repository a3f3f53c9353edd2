"""A pass over whole recordings, for an analyzer to which one frame of each window is not enough."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

from analyzers.annotations import Bounds
from analyzers.errors import MediaError
from analyzers.frames.samples import Recording, Sample, Study
from analyzers.frames.spot_checks import window_number
from analyzers.media.frames import Frame
from analyzers.media.header import frame_count
from analyzers.utilities.parallel import in_parallel

Measure = TypeVar("Measure")


@dataclass(frozen=True)
class RecordedFrame:
    sop_instance_uid: str
    frame: Frame
    recording: Recording
    sample: Sample | None
    """The sample of its own window, if that window was examined."""
    latest_sample: Sample | None
    """The latest frame, up to this one, whose kind of examination is known."""


@dataclass
class RecordingScan(ABC, Generic[Measure]):
    stage: str
    """Its name in the progress bar."""
    recordings: Sequence[Recording]
    bounds: Bounds | None
    most_frames: int
    """The number of evenly spaced frames that is enough, unless the analysis is exhaustive."""
    stride: int = 1

    def includes(self, recorded: RecordedFrame) -> bool:
        return True

    @abstractmethod
    def measure(self, recorded: RecordedFrame) -> Measure:
        """Measure one frame. Any thread may call this."""

    @abstractmethod
    def keep(self, recorded: RecordedFrame, measure: Measure) -> None:
        """Take each measure, in the order of the frames."""

    def finish(self, study: Study) -> None:
        """Do what else needs pixels, such as citing frames."""


def run_scan(scan: RecordingScan[Measure], study: Study) -> None:
    def measured(recorded: RecordedFrame) -> tuple[RecordedFrame, Measure | MediaError]:
        try:
            return recorded, scan.measure(recorded)
        except MediaError as error:
            return recorded, error

    count = sum(frame_count(source.header) for part in scan.recordings for source in part.sources)
    if scan.bounds:
        count = sum(1 for _ in _wanted_frames(scan, study))
    # An odd stride takes turns between the cameras of a capsule that has two.
    scan.stride = 1 if study.exhaustive else -(-count // scan.most_frames) | 1
    chosen = islice(_wanted_frames(scan, study), 0, None, scan.stride)
    for position, (recorded, measure) in enumerate(in_parallel(measured, chosen), start=1):
        if position % 100 == 0:
            study.progress(scan.stage, min(1, position * scan.stride / count))
        if isinstance(measure, MediaError):
            study.report_problem(recorded.sop_instance_uid, measure)
        else:
            scan.keep(recorded, measure)
    scan.finish(study)


def _wanted_frames(scan: RecordingScan[Measure], study: Study) -> Iterator[RecordedFrame]:
    bounds = scan.bounds
    for position, recorded in enumerate(_frames(scan.recordings, study), start=1):
        place = recorded.frame.seconds if bounds and bounds.unit == "seconds" else position
        if scan.includes(recorded) and (not bounds or (place is not None and bounds.start <= place <= bounds.end)):
            yield recorded


def _frames(recordings: Sequence[Recording], study: Study) -> Iterator[RecordedFrame]:
    for recording in recordings:
        by_window = {
            (sample.capture.sop_instance_uid, window_number(sample.capture.frame, sample.capture.seconds)): sample
            for sample in recording.samples
        }
        latest = None
        for source in recording.sources:
            uid = source.uid
            try:
                for frame in source.frames():
                    own = by_window.get((uid, window_number(frame.number, frame.seconds)))
                    latest = own if own and own.capture.frame <= frame.number else latest
                    yield RecordedFrame(uid, frame, recording, own, latest)
            except MediaError as error:
                study.report_problem(uid, error)
