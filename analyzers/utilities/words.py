"""Counts and lists in plain English."""

from collections.abc import Sequence


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}" if count == 1 else f"{count} {thing}s"


def listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def lower_first(text: str) -> str:
    return text[:1].lower() + text[1:]
