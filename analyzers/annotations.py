"""What a person can say about a recording: its segments, and where the small bowel lies."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from analyzers.errors import ManifestError
from analyzers.findings import Record, Site
from analyzers.segment_names import Vocabulary
from analyzers.utilities.spreadsheets import read_table


class Bounds(Record):
    start: float
    end: float
    unit: Literal["frames", "seconds"]


class Annotations(Record):
    segments: Sequence[tuple[float, Site]] = ()
    """The second at which each begins, in rising order."""
    small_bowel: Bounds | None = None


def read_segments(path: Path, vocabulary: Vocabulary) -> list[tuple[float, Site]]:
    rows = [
        (f"{path}, line {line}", row["start"], row["segment"]) for line, row in read_table(path, ("start", "segment"))
    ]
    if not rows:
        raise ManifestError(f"{path} lists no segment")
    return parse_segments(rows, vocabulary)


def parse_segments(rows: Sequence[tuple[str, str, str]], vocabulary: Vocabulary) -> list[tuple[float, Site]]:
    """The segments' starts. Each row has its place, for errors, a time and a name."""
    segments: dict[float, Site] = {}
    for place, time, name in rows:
        site = Site.UNKNOWN if name.lower() == "unknown" else vocabulary.site_in([name])
        if (start := parse_seconds(time)) is None:
            raise ManifestError(f"{place}: {time!r} is not seconds, M:SS or H:MM:SS")
        if site is None:
            raise ManifestError(f"{place}: {name!r} is not the name of a segment")
        if segments.setdefault(start, site) != site:
            raise ManifestError(f"{place}: another segment also starts at {time}")
    return sorted(segments.items())


def seconds_text(seconds: float) -> str:
    """What `parse_seconds` reads back."""
    return f"{seconds // 60:.0f}:{seconds % 60:06.3f}".rstrip("0").rstrip(".")


def bounds_text(bounds: Bounds) -> str:
    ends = bounds.start, bounds.end
    return "-".join(seconds_text(end) if bounds.unit == "seconds" else f"{end:.0f}" for end in ends)


def parse_bounds(text: str) -> Bounds:
    first, _, last = (part.strip() for part in text.partition("-"))
    start, end, timed = parse_seconds(first), parse_seconds(last), ":" in first
    if start is None or end is None or start >= end or timed != (":" in last):
        raise ManifestError(f"{text!r} is not two frame numbers or two times, as in 1200-38000 or 0:25:00-4:10:00")
    return Bounds(start=start, end=end, unit="seconds" if timed else "frames")


def parse_seconds(text: str) -> float | None:
    if not re.fullmatch(r"\d+(:[0-5]\d){0,2}([.,]\d{1,2}|\.\d+)?", text):
        return None
    return sum(float(part) * 60.0**place for place, part in enumerate(reversed(text.replace(",", ".").split(":"))))
