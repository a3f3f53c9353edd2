"""The node's time zone, in which scopes date their studies and in which it shows every time."""

import os
import time
from pathlib import Path
from zoneinfo import TZPATH, available_timezones


def check_time_zone(name: str) -> str:
    _file_of(name)
    return name


def adopt_time_zone(name: str | None) -> None:
    """Set the time zone for this process and those that it starts, so that reports, pages and logs agree."""
    if name:
        os.environ["TZ"] = f":{_file_of(name)}"
        time.tzset()


def _file_of(name: str) -> Path:
    # Given a name that it does not know, the C library would use UTC without a word.
    files = [file for folder in TZPATH if (file := Path(folder, name)).is_file()]
    if not files or name not in available_timezones():
        raise ValueError(f"{name!r} is not a time zone such as 'Europe/Berlin', or the package tzdata is not installed")
    return files[0]
