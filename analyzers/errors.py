"""Errors whose message is one line that a user can act on."""


class EndonodeError(Exception):
    """The root of every expected failure."""


class MediaError(EndonodeError):
    """A file cannot be read, in whole or in part."""


class ModelError(EndonodeError):
    """A model is missing, damaged or made for another task."""


class ManifestError(EndonodeError):
    """A training manifest cannot be used."""


def first_line(error: BaseException) -> str:
    """Shorten a library's error to what fits in one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__
