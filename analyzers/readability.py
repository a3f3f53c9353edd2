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
    seen: list[tuple[Look, Look]] = []
    for looks in _rounds(candidates):
        if seen and all(judged.readability < _PROMISING for _, judged in seen):
            break
        for look in filter(Look.is_intact, looks):
            judged = _judged(look, seen[0][0] if seen else look)
            if judged.is_capsule or _is_clear(judged):
                return look
            seen.append((look, judged))
        if any(judged.is_readable for _, judged in seen):
            break
    return max(seen, key=lambda pair: merit(pair[1]))[0] if seen else None


def best_look(candidates: Sequence[Look], first: Look) -> Look:
    """Of a window whose first good look is known: one frame of each second, and then those beside the best two."""

    def merit_of(look: Look) -> float | None:
        return merit(_judged(look, first)) if look.is_intact() else None

    def ranked(looks: Sequence[Look]) -> list[Look]:
        merits = in_parallel(merit_of, looks, is_urgent=True)
        intact = [(value, look) for value, look in zip(merits, looks, strict=True) if value is not None]
        return [look for _, look in sorted(intact, key=lambda pair: -pair[0])]

    each_second, between = _rounds(candidates)
    leaders = ranked(each_second)[:_LEADERS]
    beside = [
        look
        for look in between
        if look.was_seen or any(look.seconds_from(leader) < _BESIDE_SECONDS for leader in leaders)
    ]
    return ranked(leaders + beside)[0]


def _judged(look: Look, first: Look) -> Look:
    """Where a window's first frame has no text over the mucosa, a glance at the others will do."""
    may_glance = look.is_hasty and look is not first and not look.is_encoded and not first.mucosa.lines
    return look.glance if may_glance else look


def _is_clear(look: Look) -> bool:
    return look.readability >= _CLEARLY_READABLE and look.is_readable and look.view == "white-light"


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
