"""Readable frames of a signed examination, with the codes that were accepted."""

from collections.abc import Iterator

from analyzers.datasets.signed import Labelled, SignedStudy
from analyzers.diagnosis.declaration import SUGGESTION
from analyzers.findings import FLEXIBLE_ENDOSCOPIES
from analyzers.utilities.parallel import in_parallel
from analyzers.utilities.thinning import evenly

_MOST_EXPORTED = 20
_MOST_CHECKED = 3 * _MOST_EXPORTED


def labelled(study: SignedStudy) -> Iterator[Labelled]:
    if study.examination not in FLEXIBLE_ENDOSCOPIES:
        return
    codes = ";".join(str(suggestion.value) for suggestion in study.settled(SUGGESTION))
    frames = study.timeline_frames(evenly(study.timeline_names(), _MOST_CHECKED))
    # A study may hold a second examination, and an older result kept its faces, rooms and pages too.
    verdicts = in_parallel(lambda one: one.is_readable and one.examination.get(study.examination, 0) > 0.5, frames)
    for frame in evenly([frame for frame, shows in zip(frames, verdicts, strict=True) if shows], _MOST_EXPORTED):
        yield Labelled("diagnosis", frame.picture, codes or "none")
