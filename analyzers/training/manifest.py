"""The CSV that lists what to train on."""

import csv
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from sklearn.model_selection import GroupKFold

from analyzers.errors import ManifestError

FOLDS = 5
_YES, _NO = {"1", "true", "yes"}, {"", "0", "false", "no"}


@dataclass(frozen=True)
class Example:
    file: Path
    label: str
    group: str
    """A patient, video or site. A group never sits on both sides of a split."""
    fold: int
    source: str = ""
    mask: Path | None = None
    stand_in: bool = False
    """The label is assumed rather than given. Such rows train, and are scored apart."""


def read_manifest(path: Path, accepts: Callable[[str], bool], expected: str) -> list[Example]:
    """Read every row or name the first bad one. `expected` tells the user which labels `accepts` takes."""
    examples = []
    for line, row in _rows(path):
        try:
            examples.append(_example(row, path.parent))
            if not accepts(examples[-1].label):
                raise ValueError(f"the label {row['label']!r} is not {expected}")
        except ValueError as error:
            raise ManifestError(f"{path}, line {line}: {error}") from error
    return _with_folds(examples, path)


def _rows(path: Path) -> list[tuple[int, dict[str, str]]]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise ManifestError(f"{path} cannot be read as UTF-8 text: {error}") from error
    # The header is the first line that names both columns, whatever separates them or stands above.
    for skipped, line in enumerate(lines):
        for delimiter in ",;\t|":
            names = [name.strip().lower() for name in next(csv.reader([line], delimiter=delimiter), [])]
            if {"file", "label"} <= set(names):
                reader = csv.reader(lines[skipped + 1 :], delimiter=delimiter)
                return [
                    (skipped + 1 + reader.line_num, dict.fromkeys(names, "") | dict(zip(names, cells, strict=False)))
                    for raw in reader
                    if any(cells := [cell.strip() for cell in raw])
                ]
    raise ManifestError(f"{path} has no header with the columns `file` and `label`")


def _example(row: dict[str, str], folder: Path) -> Example:
    def existing(name: str) -> Path:
        path = folder / row[name].replace("\\", "/")
        if not path.is_file():
            raise ValueError(f"the {name} {row[name]!r} does not exist")
        return path.resolve()

    fold, stand_in = row.get("fold", "").removesuffix(".0"), row.get("stand_in", "").lower()
    if fold and not fold.isdecimal():
        raise ValueError(f"the fold {fold!r} is not a whole number")
    if stand_in not in _YES | _NO:
        raise ValueError(f"stand_in is {stand_in!r}, not 1 or 0")
    return Example(
        file=(file := existing("file")),
        label=row["label"].lower(),
        group=row.get("group") or str(file),
        fold=int(fold or -1),
        source=row.get("source", ""),
        mask=existing("mask") if row.get("mask") else None,
        stand_in=stand_in in _YES,
    )


def _with_folds(examples: list[Example], path: Path) -> list[Example]:
    groups = [example.group for example in examples]
    if all(example.fold < 0 for example in examples):
        if len(set(groups)) < FOLDS:
            raise ManifestError(f"{path} has {len(set(groups))} groups, and cross-validation needs {FOLDS}")
        splits = GroupKFold(FOLDS, shuffle=True, random_state=0).split(groups, groups=groups)
        folds = {index: fold for fold, (_, held_out) in enumerate(splits) for index in held_out}
        return [replace(example, fold=folds[index]) for index, example in enumerate(examples)]
    fold_of: dict[str, int] = {}
    for example in examples:
        if example.fold < 0:
            raise ManifestError(f"{path}: {example.file.name} has no fold, while other rows have one")
        if fold_of.setdefault(example.group, example.fold) != example.fold:
            raise ManifestError(f"{path}: the group {example.group!r} is in two folds")
    if len(set(fold_of.values())) < 3:
        raise ManifestError(f"{path} needs at least 3 folds")
    return examples
