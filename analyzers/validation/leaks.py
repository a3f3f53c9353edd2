"""Keep what a model was trained on out of what it is tested on."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from analyzers.datasets.manifest import Example, content_marks
from analyzers.errors import ManifestError

FOLDER = "validation"
"""The report's folder, inside a model folder.

It has patients' pictures and hashes of their groups, and is no part of the model.
"""


class Seen(BaseModel):
    groups: set[str]
    files: set[str]

    @classmethod
    def of(cls, rows: Sequence[Example]) -> "Seen":
        files = {mark for row in rows for mark in content_marks(row)}
        return cls(groups={_hashed(row.group) for row in rows}, files=files)

    @classmethod
    def by(cls, model: Path) -> "Seen | None":
        file = model / FOLDER / "seen.json"
        return cls.model_validate_json(file.read_bytes()) if file.exists() else None

    def save(self, model: Path) -> None:
        (model / FOLDER / "seen.json").write_text(self.model_dump_json())

    def refuse_overlap(self, rows: Sequence[Example], model: Path) -> None:
        for row in rows:
            if self.files.intersection(content_marks(row)):
                raise ManifestError(f"{row.place}: {model} was trained on this file")
            if _hashed(row.group) in self.groups:
                raise ManifestError(
                    f"{row.place}: {model} was trained on the group {row.group!r}; rename it if it is another"
                )


def _hashed(group: str) -> str:
    return hashlib.sha256(group.encode()).hexdigest()[:16]
