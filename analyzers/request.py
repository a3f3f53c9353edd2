"""What the pipeline is asked and what it answers. Importing this loads no model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from analyzers.annotations import Annotations
from analyzers.findings import Examination, Problem, Site, StudyFindings
from analyzers.media.sources import Source

AnalyzerName = Literal["mayo", "histology", "diagnosis", "cleansing"]


@dataclass(frozen=True)
class Request:
    study_instance_uid: str
    sources: list[Source]
    examination: Examination | None = None
    """Declared by the site, in place of the model's choice."""
    analyzers: Collection[str] | None = None
    """None lets the examination choose among all."""
    problems: Sequence[Problem] = ()
    """Objects of the study that never became a source."""
    segment_names: Mapping[Site, Sequence[str]] = field(default_factory=dict)
    """The site's additions to the vocabulary."""
    annotations: Annotations = field(default_factory=Annotations)
    masks: Mapping[str, Path] = field(default_factory=dict)
    """Lesion masks for stills, by SOP Instance UID."""


@dataclass(frozen=True)
class Analysis:
    findings: StudyFindings
    pictures: dict[str, bytes]
    """JPEGs, by the relative path that the evidence gives."""

    def files(self) -> dict[Path, bytes]:
        described = self.findings.model_dump_json(indent=2).encode() + b"\n"
        return {Path(name): jpeg for name, jpeg in self.pictures.items()} | {Path("findings.json"): described}
