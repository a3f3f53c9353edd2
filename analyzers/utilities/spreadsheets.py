"""Read a CSV as spreadsheets save it."""

import csv
from collections.abc import Sequence
from pathlib import Path

from analyzers.errors import ManifestError


def read_table(path: Path, required: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """Each row that is not empty, with its line number. Column names are in lower case."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise ManifestError(f"{path} cannot be read as UTF-8 text: {error}") from error
    # The header is the first line that names the required columns, whatever separates them or stands above.
    for skipped, line in enumerate(lines):
        for delimiter in ",;\t|":
            names = [name.strip().lower() for name in next(csv.reader([line], delimiter=delimiter), [])]
            if set(required) <= set(names):
                reader = csv.reader(lines[skipped + 1 :], delimiter=delimiter, skipinitialspace=True)
                return [
                    (skipped + 1 + reader.line_num, dict.fromkeys(names, "") | dict(zip(names, cells, strict=False)))
                    for raw in reader
                    if any(cells := [cell.strip() for cell in raw])
                ]
    raise ManifestError(f"{path} has no header with the columns {' and '.join(required)}")
