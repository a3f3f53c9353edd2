"""Single capsule stills, with their signed score."""

from collections.abc import Iterator

from analyzers.cleansing.declaration import FRAME_SCORE
from analyzers.datasets.signed import Labelled, SignedStudy


def labelled(study: SignedStudy) -> Iterator[Labelled]:
    for score, frame in study.cited_frames(FRAME_SCORE):
        if frame.is_endoscopy:  # Older results scored whatever a short video showed.
            yield Labelled("cleansing", frame.picture, score.value, case=f"-{score.number}")
