"""The CSV that lists what to train on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from sklearn.model_selection import GroupKFold

from analyzers.errors import ManifestError
from analyzers.tables import read_table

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
    examination: str = ""
    stand_in: bool = False
    """The label is assumed rather than given. Such rows train, and are scored apart."""


@dataclass(frozen=True)
class Labels:
    accepts: Callable[[str], bool]
    description: str


def read_manifest(path: Path, labels: Labels) -> list[Example]:
    """Read every row, or name the first bad one."""
    examples = []
    for line, row in read_table(path, ("file", "label")):
        try:
            examples.append(_example(row, path.parent))
            if not labels.accepts(examples[-1].label):
                raise ValueError(f"the label {row['label']!r} is not {labels.description}")
        except ValueError as error:
            raise ManifestError(f"{path}, line {line}: {error}") from error
    return _with_folds(examples, path)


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
        examination=row.get("examination", "").lower(),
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
