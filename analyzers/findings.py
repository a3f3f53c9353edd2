"""The typed vocabulary that analyzers, reports and the node all speak."""

import hashlib
from enum import StrEnum
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, computed_field, field_serializer, model_validator

Examination = Literal["colonoscopy", "gastroscopy", "capsule", "other"]
ENDOSCOPIES: tuple[Examination, ...] = ("colonoscopy", "gastroscopy", "capsule")
FLEXIBLE_ENDOSCOPIES: tuple[Examination, ...] = ("colonoscopy", "gastroscopy")
Value = bool | int | float | str
INDETERMINATE = "indeterminate"
RUN_LENGTH = 3
"""The windows in a row on which a grade of video rests."""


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
    """The object's UID, with #2, #3 and so on for further pictures that arrived under one UID."""
    frame: int
    """The frame's number, counted from 1."""
    seconds: float | None = None
    """The time in the video, or None for a still."""
    picture: str | None = None
    """The frame's mucosa, with text and insets blacked out, as a JPEG beside findings.json."""
    overlay: str | None = None
    """The same with a heatmap or the outline."""
    outline: list[tuple[float, float]] = []
    """The outline's points, across and down, as shares of the whole frame."""


TIMELINE_FILE = "timeline.zip"


def timeline_name(sop_instance_uid: str, frame: int) -> str:
    return f"{hashlib.sha256(sop_instance_uid.encode()).hexdigest()[:12]}-{frame}.jpg"


class TimelinePoint(Record):
    sop_instance_uid: str
    frame: int
    seconds: float | None = None
    value: float | None
    """The score, or None where nothing could be assessed."""
    has_picture: bool = False
    """Whether the timeline's file has its picture, which only endoscopy has."""

    @property
    def picture(self) -> str | None:
        return timeline_name(self.sop_instance_uid, self.frame) if self.has_picture else None


class NoteKind(StrEnum):
    CAVEAT = "caveat"
    """A limit of the answer, which stands beside it wherever it is shown."""
    DETAIL = "detail"
    """A count or the like, which the one-page report leaves to the others."""
    GAP = "gap"
    """What was not assessed. It still holds after a correction."""
    PLACE = "place"
    """Where the finding is worst."""
    REVIEW = "review"
    """What the signer changed."""


class Note(NamedTuple):
    kind: NoteKind
    text: str


def as_percent(probability: float) -> int:
    """The probability in percent, and never 100, which no model has earned."""
    return min(99, round(100 * probability))


class Finding(Record):
    """One answer about a study. `FindingKind.finding` makes it, and `catalogue.kind_of` gives its kind."""

    id: str
    """Its name in every version of the study's result."""
    analyzer: str
    name: str
    number: int | None = None
    """A lesion's number or a suggestion's rank, for people. It may change from version to version."""
    site: Site | None = None
    site_origin: list[Origin] = []
    value: Value | None
    reason: str | None = None
    """Why there is no value."""
    probabilities: dict[str, float] = {}
    presence: float | None = None
    """The probability that the thing is there at all. `probabilities` then holds only if it is."""
    at_least: dict[str, float] = {}
    """The probability of each grade or worse, on an ordered scale."""
    score: float | None = None
    """What a ranked finding is ranked by. It is not a probability."""
    notes: list[Note] = []
    evidence: list[Evidence] = []
    timeline: list[TimelinePoint] = []
    model: str | None = None
    """The task of the model behind it."""
    is_derived: bool = False
    """Whether it follows from other findings, and changes with them."""
    is_corrected: bool = False
    """Whether its value is the signer's."""
    is_incidental: bool = False
    """Whether nothing asked for it, so that a normal value does not head the report."""

    @model_validator(mode="after")
    def _value_or_reason(self) -> "Finding":
        if (self.value is None) == (self.reason is None):
            raise ValueError("a finding has either a value or the reason why it has none")
        return self

    # In findings.json, `notes` is a list of sentences, and their kinds stand beside it.
    @field_serializer("notes")
    def _sentences(self, notes: list[Note]) -> list[str]:
        return [note.text for note in notes]

    @computed_field
    def note_kinds(self) -> list[NoteKind]:
        return [note.kind for note in self.notes]

    @model_validator(mode="before")
    @classmethod
    def _typed_notes(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and "note_kinds" in fields:
            fields = dict(fields)
            fields["notes"] = list(zip(fields.pop("note_kinds"), fields.get("notes", []), strict=True))
        return fields

    @property
    def certainty(self) -> int | None:
        """The probability of its value in percent."""
        probability = self.probabilities.get(str(self.value))
        return None if probability is None else as_percent(probability)

    def notes_of(self, *kinds: NoteKind) -> list[Note]:
        return [note for note in self.notes if note.kind in kinds]

    def with_notes(self, *notes: Note) -> "Finding":
        return self.model_copy(update={"notes": list(dict.fromkeys([*self.notes, *notes]))})


class Problem(Record):
    """An object that could not be read, in whole or in part."""

    sop_instance_uid: str
    reason: str


class StudyFindings(Record):
    study_instance_uid: str
    examination: Examination
    findings: list[Finding]
    no_analysis_applies: bool = False
    """Whether it is a gastroscopy, read in full, on which no model has anything to say. Nothing is sent for it."""
    notes: list[str] = []
    problems: list[Problem] = []
    models: list[ModelIdentity] = []
    synthetic: bool = False
    held: str | None = None
    """Why the result may not leave the node."""
