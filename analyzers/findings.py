"""The typed vocabulary that analyzers, reports and the node all speak."""

import hashlib
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict, model_validator

Examination = Literal["colonoscopy", "gastroscopy", "capsule", "other"]
ENDOSCOPIES: tuple[Examination, ...] = ("colonoscopy", "gastroscopy", "capsule")
FLEXIBLE_ENDOSCOPIES: tuple[Examination, ...] = ("colonoscopy", "gastroscopy")
AnalyzerName = Literal["mayo", "histology", "diagnosis", "cleansing"]
Value = bool | int | float | str
INDETERMINATE = "indeterminate"


class Site(StrEnum):
    OVERALL = "overall"
    ILEUM = "terminal ileum"
    CECUM = "cecum"
    ASCENDING = "ascending colon"
    HEPATIC_FLEXURE = "hepatic flexure"
    TRANSVERSE = "transverse colon"
    SPLENIC_FLEXURE = "splenic flexure"
    DESCENDING = "descending colon"
    SIGMOID = "sigmoid colon"
    RECTOSIGMOID = "rectosigmoid junction"
    RECTUM = "rectum"
    UNKNOWN = "unknown"
    WHOLE_RECORDING = "whole recording"
    SMALL_INTESTINE = "small intestine"
    FIRST_THIRD = "first third"
    MIDDLE_THIRD = "middle third"
    LAST_THIRD = "last third"


Origin = Literal["header", "burned-in text", "person"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ModelIdentity(Record):
    task: str
    name: str
    version: str
    sha256: str
    starter: bool


class Evidence(Record):
    """A frame that a finding rests on."""

    sop_instance_uid: str
    """With #2, #3 and so on for further pictures that arrived under one UID."""
    frame: int
    """Counted from 1."""
    seconds: float | None = None
    """None for a still."""
    picture: str | None = None
    """The frame's mucosa, with text and insets blacked out, as a JPEG beside findings.json."""
    overlay: str | None = None
    """The same with a heatmap or the outline."""
    outline: list[tuple[float, float]] = []
    """Across and down, as shares of the whole frame."""


TIMELINE_FILE = "timeline.zip"


def timeline_name(sop_instance_uid: str, frame: int) -> str:
    return f"{hashlib.sha256(sop_instance_uid.encode()).hexdigest()[:12]}-{frame}.jpg"


class TimelinePoint(Record):
    sop_instance_uid: str
    frame: int
    seconds: float | None = None
    value: float | None
    """None where nothing could be assessed."""
    has_picture: bool | None = None
    """Only endoscopy has one. None in a result of version 0.2.2 or earlier, which kept a picture of every frame."""


class Finding(Record):
    analyzer: str
    name: str
    number: int | None = None
    """Tells apart findings of one name: a lesion's number, or a suggestion's rank."""
    site: Site | None = None
    site_origin: list[Origin] = []
    value: Value | None
    reason: str | None = None
    """Why there is no value."""
    probabilities: dict[str, float] = {}
    at_least: dict[str, float] = {}
    """For an ordered scale, the probability of each grade or worse."""
    score: float | None = None
    """What a ranked finding is ranked by. Not a probability."""
    notes: list[str] = []
    evidence: list[Evidence] = []
    timeline: list[TimelinePoint] = []
    model: str | None = None
    """The task of the model behind it."""

    @model_validator(mode="after")
    def _value_or_reason(self) -> "Finding":
        if (self.value is None) == (self.reason is None):
            raise ValueError("a finding has either a value or the reason why it has none")
        return self

    def picture_at(self, point: TimelinePoint) -> str | None:
        """Its name in the timeline's file, unless it may show a face, a room or a page."""
        if (is_endoscopy := point.has_picture) is None:
            is_endoscopy = {"mayo": point.value is not None, "readability": bool(point.value)}.get(self.analyzer)
        return timeline_name(point.sop_instance_uid, point.frame) if is_endoscopy else None


class Problem(Record):
    """An object that could not be read, in whole or in part."""

    sop_instance_uid: str
    reason: str


class StudyFindings(Record):
    study_instance_uid: str
    examination: Examination
    findings: list[Finding]
    notes: list[str] = []
    problems: list[Problem] = []
    models: list[ModelIdentity] = []
    synthetic: bool = False
    held: str | None = None
    """Why the result may not leave the node."""
