"""A signed study as training material. Each analyzer's `export.py` says which of its pictures get which label."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

from analyzers.catalogue import declarations
from analyzers.declarations import FindingKind
from analyzers.findings import INDETERMINATE, TIMELINE_FILE, Examination, Finding
from analyzers.frames.candidates import CandidateFrame
from analyzers.media.frames import Frame, Picture
from analyzers.media.pictures import read_picture
from analyzers.models.folder import Model


@dataclass(frozen=True)
class Labelled:
    task: str
    picture: Picture
    label: object
    segment: str = ""
    case: str = ""
    """A suffix that tells apart the lesions or frames of one examination."""


@dataclass(frozen=True)
class SignedStudy:
    examination: Examination
    findings: Sequence[Finding]
    """The findings as they were signed."""
    answers: Sequence[Finding]
    """The models' own findings."""
    folder: Path
    models: dict[str, Model]

    def labelled(self) -> Iterator[Labelled]:
        for analyzer in declarations():
            if module := analyzer.module("export"):
                yield from module.labelled(self)

    def settled(self, kind: FindingKind) -> list[Finding]:
        return [finding for finding in kind.among(self.findings) if finding.value not in (None, INDETERMINATE)]

    def cited_frames(self, kind: FindingKind) -> Iterator[tuple[Finding, CandidateFrame]]:
        """Each settled finding's frames, but for those that two findings share: they would not say which is meant."""
        uses = Counter((seen.sop_instance_uid, seen.frame) for one in kind.among(self.answers) for seen in one.evidence)
        for finding in self.settled(kind):
            for seen in finding.evidence:
                if seen.picture and uses[seen.sop_instance_uid, seen.frame] < 2:
                    yield finding, self._frame((self.folder / seen.picture).read_bytes())

    def timeline_names(self) -> list[str]:
        """The names of the timeline's pictures, of which a result of version 0.1 has none."""
        if not (self.folder / TIMELINE_FILE).exists():
            return []
        with ZipFile(self.folder / TIMELINE_FILE) as pictures:
            return pictures.namelist()

    def timeline_frames(self, names: Sequence[str]) -> list[CandidateFrame]:
        if not (kept := set(self.timeline_names())):
            return []
        with ZipFile(self.folder / TIMELINE_FILE) as pictures:
            return [self._frame(pictures.read(name)) for name in names if name in kept]

    def _frame(self, jpeg: bytes) -> CandidateFrame:
        return CandidateFrame("", Frame(1, None, lambda: read_picture(io.BytesIO(jpeg))), self.models, seeks_text=False)
