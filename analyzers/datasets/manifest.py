"""The CSV, or the folder, that lists what to train on."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet
from sklearn.model_selection import GroupKFold

from analyzers.annotations import parse_seconds
from analyzers.datasets.layouts import rows_in_folders
from analyzers.errors import ManifestError, MediaError
from analyzers.findings import ENDOSCOPIES, Site
from analyzers.media.header import text_in
from analyzers.media.sources import files_under, sources_at
from analyzers.segment_names import Vocabulary
from analyzers.utilities.spreadsheets import read_table

FOLDS = 5
SegmentNames = Mapping[Site, Sequence[str]]
"""The site's additions to the vocabulary."""
_YES, _NO = {"1", "true", "yes"}, {"", "0", "false", "no"}


@dataclass(frozen=True)
class Example:
    """A row of the manifest or, once its frames are picked, one picture of it."""

    file: Path
    label: str
    group: str
    """A patient, video or site. A group never sits on both sides of a split."""
    fold: int
    source: str = ""
    mask: Path | None = None
    examination: str = ""
    stand_in: bool = False
    """The label is assumed rather than given. Such rows train, and are scored apart."""
    exam: str = ""
    """The name of one examination."""
    segment: Site | None = None
    span: tuple[float, float] | None = None
    place: str = field(default="", compare=False)
    """Where the manifest lists it."""
    cells: dict[str, str] = field(default_factory=dict, compare=False)
    shown: bytes = b""
    """A JPEG for reports, where the file is not one picture."""

    @property
    def case(self) -> str:
        """What the label was given to. Its pictures are judged together."""
        return f"{self.exam or self.file} {self.segment} {self.span} {self.label} {self.examination}"


@dataclass(frozen=True)
class Labels:
    accepts: Callable[[str], bool]
    description: str
    classes: tuple[str, ...] = ()
    """The classes, where they are fixed."""


def read_manifest(
    path: Path, labels: Labels, task: str = "", segment_names: SegmentNames | None = None
) -> list[Example]:
    """Read every row, or name the first bad one."""
    if path.is_dir():
        rows = rows_in_folders(path, task, lambda name: labels.accepts(plain_label(name)))
    else:
        rows = [(f"{path}, line {line}", row) for line, row in read_table(path, ("file", "label"))]
    if not rows:
        raise ManifestError(f"{path} lists no file with a label that is {labels.description}")
    examples, vocabulary = [], Vocabulary(segment_names or {})
    for place, row in rows:
        try:
            examples.append(_example(row, path if path.is_dir() else path.parent, place, vocabulary))
            if not labels.accepts(examples[-1].label):
                raise ValueError(f"the label {row['label']!r} is not {labels.description}")
        except (ValueError, MediaError) as error:
            raise ManifestError(f"{place}: {error}") from error
    return examples


def plain_label(text: str) -> str:
    """The label in its plainest spelling. Mayo 2, 2.0 and 2,0 are all 2."""
    return re.sub(r"^(?:mayo|mes|grade|score)?[ _-]*(\d(?:-\d)?)(?:[.,]0+)?$", r"\1", text.lower())


def _example(row: dict[str, str], folder: Path, place: str, vocabulary: Vocabulary) -> Example:
    def existing(name: str) -> Path:
        path = folder / row[name].replace("\\", "/")
        if not row[name] or not path.exists():
            raise ValueError(f"the {name} {row[name]!r} does not exist")
        return path.resolve()

    fold, stand_in = re.sub(r"[.,]0+$", "", row.get("fold", "")), row.get("stand_in", "").lower()
    if fold and not fold.isdecimal():
        raise ValueError(f"the fold {fold!r} is not a whole number")
    if stand_in not in _YES | _NO:
        raise ValueError(f"stand_in is {stand_in!r}, not 1 or 0")
    if (segment := vocabulary.site_in([row.get("segment", "")])) is None and row.get("segment"):
        raise ValueError(f"{row['segment']!r} is not the name of a segment")
    file, exam, kind = existing("file"), row.get("exam", ""), row.get("examination", "").lower()
    if exam.lower() in ENDOSCOPIES:  # Some mean the kind by it.
        exam, kind = "", kind or exam.lower()
    if kind and kind not in ENDOSCOPIES:
        raise ValueError(f"the examination {kind!r} is not one of {', '.join(ENDOSCOPIES)}")
    patients = {text_in(source.header, "PatientID") for source in sources_at(file)} - {""}
    if len(patients) > 1:
        raise ValueError(f"{row['file']!r} holds objects of {len(patients)} patients")
    return Example(
        file=file,
        label=plain_label(row["label"]),
        group=(row.get("group") or next(iter(patients), exam)).casefold() or str(file),
        fold=int(fold or -1),
        source=row.get("source") or row.get("site", ""),
        mask=existing("mask") if row.get("mask") else None,
        examination=kind,
        stand_in=stand_in in _YES,
        exam=exam,
        segment=segment,
        span=_span(row),
        place=place,
        cells=row,
    )


def _span(row: dict[str, str]) -> tuple[float, float] | None:
    if not row.get("start") and not row.get("end"):
        return None
    start, end = parse_seconds(row.get("start", "")), parse_seconds(row.get("end", ""))
    if start is None or end is None or start >= end:
        raise ValueError("start and end must be two rising times, as seconds, M:SS or H:MM:SS")
    return start, end


def with_folds(examples: Sequence[Example], path: Path) -> list[Example]:
    """Whatever shares a group, an examination or a file stays on one side of every split."""
    if all(example.fold < 0 for example in examples):
        ties = [[*_ties(example), *content_marks(example)] for example in examples]  # Public sets hold copies.
        joined = DisjointSet(tie for own in ties for tie in own)
        for first, *others in ties:
            for other in others:
                joined.merge(first, other)
        if joined.n_subsets < FOLDS:
            raise ManifestError(f"{path} has {joined.n_subsets} groups, and cross-validation needs {FOLDS}")
        groups = [joined[own[0]] for own in ties]
        splits = GroupKFold(FOLDS, shuffle=True, random_state=0).split(groups, groups=groups)
        folds = {index: fold for fold, (_, held_out) in enumerate(splits) for index in held_out}
        return [replace(example, fold=folds[index]) for index, example in enumerate(examples)]
    first_with: dict[str, Example] = {}
    for example in examples:
        if example.fold < 0:
            raise ManifestError(f"{example.place}: it has no fold, while other rows have one")
        for tie in _ties(example):
            if (earlier := first_with.setdefault(tie, example)).fold != example.fold:
                raise ManifestError(f"{example.place}: {tie} is in two folds, see {earlier.place}")
    if len({example.fold for example in examples}) < 3:
        raise ManifestError(f"{path} needs at least 3 folds")
    return list(examples)


def _ties(example: Example) -> list[str]:
    exam = [f"the exam {example.exam!r}"] if example.exam else []
    return [f"the group {example.group!r}", *exam, f"the file {example.file}"]


def content_marks(example: Example) -> list[str]:
    """A mark for each file. A file's size and its start tell it from any other, without reading hours of video."""
    marks = []
    for path in files_under(example.file):
        with path.open("rb") as file:
            marks.append(hashlib.sha256(b"%d" % path.stat().st_size + file.read(2**20)).hexdigest()[:16])
    return marks
