"""What the node would answer for one labelled case."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from analyzers.annotations import Annotations
from analyzers.cleansing_model import SCORES
from analyzers.errors import MediaError
from analyzers.findings import ENDOSCOPIES, INDETERMINATE, Finding, Site
from analyzers.looks import Look
from analyzers.media.sources import Source, sources_at
from analyzers.models.heads import class_probabilities
from analyzers.pipeline import Pipeline
from analyzers.request import Request
from analyzers.training.manifest import Example, SegmentNames

GATES = ("readability", "view", "examination")
"""They answer for single frames."""
_ANALYZERS = {"mayo": ["mayo"], "histology": ["histology"], "lesions": ["histology"], "cleansing": ["cleansing"]}
_ANY_SEGMENT = Site.RECTUM


@dataclass(frozen=True)
class Answer:
    label: str | None
    """None where the node would say not assessable or indeterminate."""
    scores: dict[str, float] = field(default_factory=dict)
    picture: bytes = b""


def answer_for(
    pipeline: Pipeline, task: str, case: Sequence[Example], segment_names: SegmentNames | None = None
) -> Answer:
    first = case[0]
    sources = [source for row in case for source in sources_at(row.file)]
    if task in GATES:
        return _of_gate(pipeline, task, sources[0])
    site, segments = first.segment or Site.OVERALL, []
    if first.span:
        site = first.segment or _ANY_SEGMENT
        segments = [(first.span[0], site), (first.span[1], Site.UNKNOWN)]
    masks = {str(sources_at(row.file)[0].uid): row.mask for row in case if row.mask and task == "histology"}
    declared = next((kind for kind in ENDOSCOPIES if kind == first.examination), None)
    request = Request(
        "",
        sources,
        declared,
        _ANALYZERS.get(task),
        segment_names=segment_names or {},
        annotations=Annotations(segments=segments),
        masks=masks,
    )
    analysis = pipeline.analyze(request)
    if problems := analysis.findings.problems:
        raise MediaError(problems[0].reason)
    findings = [
        finding for finding in analysis.findings.findings if finding.analyzer == _ANALYZERS.get(task, [task])[0]
    ]
    if task in ("diagnosis", "lesions"):
        if analysis.findings.examination == "other":
            return Answer(None)
        scores = {str(found.value) if task == "diagnosis" else "polyp": found.score or 1 for found in findings}
        return Answer(";".join(scores) or "none", scores)
    if (finding := _deciding(findings, site)) is None or finding.value in (None, INDETERMINATE):
        return Answer(None)
    picture = next((analysis.pictures[seen.picture] for seen in finding.evidence if seen.picture), b"")
    if finding.name == "mean_score":  # Between its two nearest scores.
        shares = {score: max(0, 1 - abs(int(score) - float(finding.value or 0))) for score in SCORES}
        return Answer(max(shares, key=shares.__getitem__), shares, picture)
    return Answer(str(finding.value), finding.probabilities, picture)


def _deciding(findings: Sequence[Finding], site: Site) -> Finding | None:
    by_name = {name: [found for found in findings if found.name == name] for name in {found.name for found in findings}}
    if grades := by_name.get("subscore"):
        # A clip that names no segment is the segment that the manifest says.
        return grades[0] if len(grades) == 1 else next((found for found in grades if found.site == site), None)
    if len(frames := by_name.get("frame_score", [])) == 1:
        return frames[0]
    return max(
        by_name.get("lesion") or by_name.get("mean_score", []), key=lambda found: len(found.evidence), default=None
    )


def _of_gate(pipeline: Pipeline, task: str, source: Source) -> Answer:
    look = Look(source.uid, next(source.frames()), pipeline.models)
    if task == "readability":
        return Answer(str(int(look.is_readable)), {"0": 1 - look.readability, "1": look.readability})
    if task == "view":
        return Answer(look.view, class_probabilities(pipeline.models["view"], look.encoding.summary))
    return Answer(max(look.examination, key=look.examination.__getitem__), look.examination)
