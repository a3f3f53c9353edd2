"""The view behind each signed Boston score."""

from collections.abc import Iterator

from analyzers.bowel_prep.declaration import BOSTON
from analyzers.datasets.signed import Labelled, SignedStudy
from analyzers.findings import Site, timeline_name


def labelled(study: SignedStudy) -> Iterator[Labelled]:
    has_segments = any(estimate.site != Site.OVERALL for estimate in BOSTON.among(study.answers))
    for score in (score for score in study.settled(BOSTON) if score.site != Site.OVERALL or not has_segments):
        segment = "" if score.site in (Site.OVERALL, Site.UNKNOWN) else str(score.site)
        for frame in study.timeline_frames(
            [timeline_name(seen.sop_instance_uid, seen.frame) for seen in score.evidence]
        ):
            yield Labelled("boston", frame.picture, score.value, segment)
