"""Choose the frame that speaks for a window, and say how much of a study could be read."""

from collections.abc import Sequence

from analyzers.findings import Finding, Site
from analyzers.looks import Look
from analyzers.samples import Sample

_CLEARLY_READABLE = 0.99
"""The paper's threshold. A frame above it ends the search; the model's own, lower one decides what is kept."""


def best_look(candidates: Sequence[Look]) -> Look:
    # From the middle outwards, so that the frames of neighbouring windows lie well apart.
    order = sorted(range(len(candidates)), key=lambda index: abs(index - len(candidates) // 2))
    for look in (candidates[index] for index in order):
        if look.is_capsule or (
            look.readability >= _CLEARLY_READABLE and look.is_readable and look.view == "white-light"
        ):
            return look
    return max(candidates, key=lambda look: (look.is_readable, look.view == "white-light", look.readability))


def readable_share(samples: Sequence[Sample]) -> list[Finding]:
    windows = [sample for sample in samples if sample.shot.seconds is not None]
    if not windows:
        return []
    readable = sum(sample.readable for sample in windows)
    return [
        Finding(
            analyzer="readability",
            name="readable_share",
            site=Site.OVERALL,
            value=round(100 * readable / len(windows)),
            notes=[f"{readable} of {len(windows)} five-second windows had a readable frame."],
            timeline=[sample.shot.on_timeline(sample.readable) for sample in windows],
            model="readability",
        )
    ]
