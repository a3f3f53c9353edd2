"""The frames of each signed polyp, with its histology."""

from collections.abc import Iterator

from analyzers.datasets.signed import Labelled, SignedStudy
from analyzers.polyps.declaration import LESION


def labelled(study: SignedStudy) -> Iterator[Labelled]:
    for lesion, frame in study.cited_frames(LESION):
        yield Labelled("histology", frame.picture, lesion.value, case=f"-{lesion.number}")
