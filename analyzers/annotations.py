"""What a person can say about a recording: its segments, and where the small bowel lies."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from analyzers.errors import ManifestError
from analyzers.findings import Record, Site
from analyzers.tables import read_table
from analyzers.vocabulary import Vocabulary


class Bounds(Record):
    start: float
    end: float
    unit: Literal["frames", "seconds"]


class Annotations(Record):
    segments: Sequence[tuple[float, Site]] = ()
    """The second at which each begins, in rising order."""
    small_bowel: Bounds | None = None


def read_segments(path: Path, vocabulary: Vocabulary) -> list[tuple[float, Site]]:
    segments: dict[float, Site] = {}
    for line, row in read_table(path, ("start", "segment")):
        site = Site.UNKNOWN if row["segment"].lower() == "unknown" else vocabulary.site_in([row["segment"]])
        if (start := _seconds(row["start"])) is None:
            raise ManifestError(f"{path}, line {line}: {row['start']!r} is not seconds, M:SS or H:MM:SS")
        if site is None:
            raise ManifestError(f"{path}, line {line}: {row['segment']!r} is not the name of a segment")
        if segments.setdefault(start, site) != site:
            raise ManifestError(f"{path}, line {line}: another segment also starts at {row['start']}")
    if not segments:
        raise ManifestError(f"{path} lists no segment")
    return sorted(segments.items())


def parse_bounds(text: str) -> Bounds:
    first, _, last = (part.strip() for part in text.partition("-"))
    start, end, timed = _seconds(first), _seconds(last), ":" in first
    if start is None or end is None or start >= end or timed != (":" in last):
        raise ManifestError(f"{text!r} is not two frame numbers or two times, as in 1200-38000 or 0:25:00-4:10:00")
    return Bounds(start=start, end=end, unit="seconds" if timed else "frames")


def _seconds(text: str) -> float | None:
    if not re.fullmatch(r"\d+(:[0-5]\d){0,2}([.,]\d{1,2}|\.\d+)?", text):
        return None
    return sum(float(part) * 60.0**place for place, part in enumerate(reversed(text.replace(",", ".").split(":"))))
