"""What the pipeline is asked and what it answers. Importing this loads no model."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from analyzers.findings import Examination, Problem, StudyFindings
from analyzers.media.sources import Source

AnalyzerName = Literal["mayo"]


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


@dataclass(frozen=True)
class Analysis:
    findings: StudyFindings
    pictures: dict[str, bytes]
    """JPEGs, by the relative path that the evidence gives."""

    def files(self) -> dict[Path, bytes]:
        described = self.findings.model_dump_json(indent=2).encode() + b"\n"
        return {Path(name): jpeg for name, jpeg in self.pictures.items()} | {Path("findings.json"): described}
