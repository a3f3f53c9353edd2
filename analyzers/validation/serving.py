"""One labelled case on its way through the path that serves patients."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from analyzers.annotations import Annotations
from analyzers.datasets.manifest import Example, SegmentNames
from analyzers.errors import MediaError
from analyzers.findings import ENDOSCOPIES, INDETERMINATE, Finding, Site
from analyzers.frames.candidates import CandidateFrame
from analyzers.media.sources import sources_at
from analyzers.pipeline import Pipeline
from analyzers.request import Analysis, Request

_ANY_SEGMENT = Site.RECTUM


@dataclass(frozen=True)
class Answer:
    label: str | None
    """The class, or None where the node would say not assessable or indeterminate."""
    scores: dict[str, float] = field(default_factory=dict)
    picture: bytes = b""

    @classmethod
    def of(cls, finding: Finding | None, analysis: Analysis) -> "Answer":
        if finding is None or finding.value in (None, INDETERMINATE):
            return cls(None)
        picture = next((analysis.pictures[seen.picture] for seen in finding.evidence if seen.picture), b"")
        return cls(str(finding.value), finding.probabilities, picture)


@dataclass(frozen=True)
class Case:
    pipeline: Pipeline
    rows: Sequence[Example]
    segment_names: SegmentNames = field(default_factory=dict)

    @property
    def site(self) -> Site:
        """The site that the label is for."""
        first = self.rows[0]
        return first.segment or (_ANY_SEGMENT if first.span else Site.OVERALL)

    def at_its_site(self, findings: Sequence[Finding]) -> Finding | None:
        """The finding that the label is for. A clip that names no segment is the segment that the manifest says."""
        return next((finding for finding in findings if len(findings) == 1 or finding.site == self.site), None)

    def first_frame(self) -> CandidateFrame:
        source = sources_at(self.rows[0].file)[0]
        return CandidateFrame(source.uid, next(source.frames()), self.pipeline.models)

    def analyzed(self, analyzers: Collection[str] | None, *, with_masks: bool = False) -> Analysis:
        first = self.rows[0]
        request = Request(
            "",
            [source for row in self.rows for source in sources_at(row.file)],
            next((kind for kind in ENDOSCOPIES if kind == first.examination), None),
            analyzers,
            segment_names=self.segment_names,
            annotations=Annotations(
                segments=[(first.span[0], self.site), (first.span[1], Site.UNKNOWN)] if first.span else []
            ),
            masks={str(sources_at(row.file)[0].uid): row.mask for row in self.rows if row.mask and with_masks},
        )
        analysis = self.pipeline.analyze(request)
        if problems := analysis.findings.problems:
            raise MediaError(problems[0].reason)
        return analysis
