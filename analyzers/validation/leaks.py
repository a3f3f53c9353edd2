"""Keep what a model was trained on out of what it is tested on."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from analyzers.errors import ManifestError
from analyzers.media.sources import files_under
from analyzers.training.manifest import Example

FOLDER = "validation"
"""Inside a model folder. It has patients' pictures and hashes of their groups, and is no part of the model."""
_HEAD_BYTES = 2**20


class Seen(BaseModel):
    groups: set[str]
    files: set[str]

    @classmethod
    def of(cls, rows: Sequence[Example]) -> "Seen":
        """A copy of one file in two folds is an error too."""
        first: dict[str, Example] = {}
        for row in rows:
            for mark in _marks(row):
                if (other := first.setdefault(mark, row)).fold != row.fold:
                    raise ManifestError(f"{row.place} has the same content as {other.place}: give them one group")
        return cls(groups={_hashed(row.group.encode()) for row in rows}, files=set(first))

    @classmethod
    def by(cls, model: Path) -> "Seen | None":
        file = model / FOLDER / "seen.json"
        return cls.model_validate_json(file.read_bytes()) if file.exists() else None

    def save(self, model: Path) -> None:
        (model / FOLDER / "seen.json").write_text(self.model_dump_json())

    def refuse_overlap(self, rows: Sequence[Example], model: Path) -> None:
        for row in rows:
            if self.files.intersection(_marks(row)):
                raise ManifestError(f"{row.place}: {model} was trained on this file")
            if _hashed(row.group.encode()) in self.groups:
                raise ManifestError(
                    f"{row.place}: {model} was trained on the group {row.group!r}; rename it if it is another"
                )


def _marks(row: Example) -> list[str]:
    """A file's size and its start tell it from any other, without reading hours of video."""
    marks = []
    for path in files_under(row.file):
        with path.open("rb") as file:
            marks.append(_hashed(b"%d" % path.stat().st_size + file.read(_HEAD_BYTES)))
    return marks


def _hashed(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
