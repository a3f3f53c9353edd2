"""The frames that inherit a signed Mayo grade."""

from collections.abc import Iterator

from analyzers.datasets.signed import Labelled, SignedStudy
from analyzers.findings import Finding, Site, timeline_name
from analyzers.mayo.declaration import MEAN_SUBSCORE, SUBSCORE

_MOST_OF_A_SEGMENT = 12


def labelled(study: SignedStudy) -> Iterator[Labelled]:
    grades = study.settled(SUBSCORE)
    for grade in [grade for grade in grades if grade.site != Site.OVERALL] or grades:
        segment = "" if grade.site in (Site.OVERALL, Site.UNKNOWN) else str(grade.site)
        for frame in study.timeline_frames(_worst_frames(study, grade)):
            yield Labelled("mayo", frame.picture, grade.value, segment)


def _worst_frames(study: SignedStudy, grade: Finding) -> list[str]:
    """The worse half of its frames, since the grade is that of the worst area."""
    means = (mean for mean in MEAN_SUBSCORE.among(study.answers) if mean.site == grade.site)
    points = sorted((point for mean in means for point in mean.timeline), key=lambda point: -(point.value or 0))
    kept = points[: min(_MOST_OF_A_SEGMENT, (len(points) + 1) // 2)]
    return [timeline_name(point.sop_instance_uid, point.frame) for point in kept]
