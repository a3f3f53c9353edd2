"""How long work tells its caller where it stands."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""A function that takes the name of the stage and the share of it that is done."""


def no_progress(stage: str, share: float) -> None:
    pass
