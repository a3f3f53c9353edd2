"""Choose the frame that speaks for a window, and say how much of a study could be read."""

from collections.abc import Sequence

from analyzers.findings import Finding, Site
from analyzers.looks import Look
from analyzers.parallel import in_parallel
from analyzers.samples import Sample

_CLEARLY_READABLE = 0.9
"""A frame above it ends the search. The model's own, lower threshold decides what is kept."""
_PROMISING = 0.4
"""If no frame of a window reaches it, those between them are not decoded."""
_LEADERS, _BESIDE_SECONDS = 2, 0.9


def first_good_look(candidates: Sequence[Look]) -> Look | None:
    """None if every frame is damaged."""
    seen: list[Look] = []
    for looks in _rounds(candidates):
        if any(look.is_readable for look in seen) or (seen and max(look.readability for look in seen) < _PROMISING):
            break
        for look in filter(Look.is_intact, looks):
            if look.is_capsule or (
                look.readability >= _CLEARLY_READABLE and look.is_readable and look.view == "white-light"
            ):
                return look
            seen.append(look)
    return max(seen, key=merit, default=None)


def best_look(candidates: Sequence[Look]) -> Look:
    """Of a window with an intact frame: one frame of each second, and then those beside the best two."""
    each_second, between = _rounds(candidates)
    leaders = sorted(_scored(each_second), key=merit)[-_LEADERS:]
    beside = [
        look
        for look in between
        if look.was_seen or any(look.seconds_from(leader) < _BESIDE_SECONDS for leader in leaders)
    ]
    return max(leaders + _scored(beside), key=merit)


def _scored(looks: Sequence[Look]) -> list[Look]:
    """The intact ones, encoded on all cores."""

    def encoded(look: Look) -> Look | None:
        return look if look.is_intact() and look.encoding.summary.size else None

    return list(filter(None, in_parallel(encoded, looks, is_urgent=True)))


def merit(look: Look) -> float:
    return 4 * look.is_readable + 2 * (look.view == "white-light") + look.readability


def _rounds(candidates: Sequence[Look]) -> tuple[list[Look], list[Look]]:
    """One frame of each second, and then the others."""

    def order(index: int) -> tuple[float, int]:
        # From the middle outwards, so that neighbouring windows' frames lie apart. A decoder only runs forwards.
        preference = candidates[index].frame.preference
        return -preference, abs(index - len(candidates) // 2) if preference else index

    first: dict[int, Look] = {}
    second = []
    for look in (candidates[index] for index in sorted(range(len(candidates)), key=order)):
        if first.setdefault(int(look.frame.seconds or 0), look) is not look:
            second.append(look)
    return list(first.values()), second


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
