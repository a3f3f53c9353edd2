"""What the pipeline is asked and what it answers. Importing this loads no model."""

import io
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import ZipFile

from analyzers.annotations import Annotations
from analyzers.findings import TIMELINE_FILE, Examination, Problem, Site, StudyFindings
from analyzers.media.sources import Source


@dataclass(frozen=True)
class Request:
    study_instance_uid: str
    sources: list[Source]
    """The objects in order of arrival. Several may have one SOP Instance UID."""
    examination: Examination | None = None
    """The examination declared by the site, in place of the model's choice."""
    analyzers: Collection[str] | None = None
    """The analyzers that may run. None lets the examination choose among all."""
    problems: Sequence[Problem] = ()
    """Objects of the study that never became a source."""
    segment_names: Mapping[Site, Sequence[str]] = field(default_factory=dict)
    """The site's additions to the vocabulary."""
    annotations: Annotations = field(default_factory=Annotations)
    masks: Mapping[str, Path] = field(default_factory=dict)
    """Lesion masks for stills, by SOP Instance UID."""
    exhaustive: bool = False
    """Whether to score every frame, as published."""


@dataclass(frozen=True)
class Analysis:
    findings: StudyFindings
    pictures: dict[str, bytes]
    """JPEGs, by the relative path that the evidence gives."""
    timeline_pictures: dict[str, bytes]
    """The timeline's pictures, by `timeline_name`. There are hundreds, so they are stored as one file."""

    def files(self) -> dict[Path, bytes]:
        with ZipFile(packed := io.BytesIO(), "w") as archive:
            for name, jpeg in self.timeline_pictures.items():
                archive.writestr(name, jpeg)
        described = self.findings.model_dump_json(indent=2).encode() + b"\n"
        files = self.pictures | {TIMELINE_FILE: packed.getvalue(), "findings.json": described}
        return {Path(name): content for name, content in files.items()}
