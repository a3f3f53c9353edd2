"""Choose the frame that speaks for a window."""

from collections.abc import Sequence

from analyzers.frames.candidates import CandidateFrame
from analyzers.utilities.parallel import in_parallel

_CLEARLY_READABLE = 0.9
"""The readability that ends the search. The model's own, lower threshold decides what is kept."""
_PROMISING = 0.4
"""The readability that some frame of a window must reach for those between them to be decoded."""
_LEADERS, _BESIDE_SECONDS = 2, 0.9


def first_good_frame(candidates: Sequence[CandidateFrame]) -> CandidateFrame | None:
    """The window's first clearly readable frame, or else its best. None if every frame is damaged."""
    seen: list[tuple[CandidateFrame, CandidateFrame]] = []
    for candidate_frames in _rounds(candidates):
        if seen and all(judged.readability < _PROMISING for _, judged in seen):
            break
        for candidate in filter(CandidateFrame.is_intact, candidate_frames):
            judged = _judged(candidate, seen[0][0] if seen else candidate)
            if judged.is_capsule or _is_clear(judged):
                return candidate
            seen.append((candidate, judged))
        if any(judged.is_readable for _, judged in seen):
            break
    return max(seen, key=lambda pair: merit(pair[1]))[0] if seen else None


def best_frame(candidates: Sequence[CandidateFrame], first: CandidateFrame) -> CandidateFrame:
    """The best frame of a window, among one of each second and those beside the best two."""

    def merit_of(candidate: CandidateFrame) -> float | None:
        return merit(_judged(candidate, first)) if candidate.is_intact() else None

    def ranked(candidate_frames: Sequence[CandidateFrame]) -> list[CandidateFrame]:
        merits = in_parallel(merit_of, candidate_frames, is_urgent=True)
        intact = [
            (value, candidate) for value, candidate in zip(merits, candidate_frames, strict=True) if value is not None
        ]
        return [candidate for _, candidate in sorted(intact, key=lambda pair: -pair[0])]

    each_second, between = _rounds(candidates)
    leaders = ranked(each_second)[:_LEADERS]
    beside = [
        candidate
        for candidate in between
        if candidate.was_seen or any(candidate.seconds_from(leader) < _BESIDE_SECONDS for leader in leaders)
    ]
    return ranked(leaders + beside)[0]


def _judged(candidate: CandidateFrame, first: CandidateFrame) -> CandidateFrame:
    """The frame to judge by.

    Where a window's first frame has no text over the mucosa, a glance at the others will do.
    """
    may_glance = candidate.is_hasty and candidate is not first and not candidate.is_encoded and not first.mucosa.lines
    return candidate.glance if may_glance else candidate


def _is_clear(candidate: CandidateFrame) -> bool:
    return candidate.readability >= _CLEARLY_READABLE and candidate.is_readable and candidate.view == "white-light"


def merit(candidate: CandidateFrame) -> float:
    return 4 * candidate.is_readable + 2 * (candidate.view == "white-light") + candidate.readability


def _rounds(candidates: Sequence[CandidateFrame]) -> tuple[list[CandidateFrame], list[CandidateFrame]]:
    """One frame of each second, and then the others."""

    def order(index: int) -> tuple[float, int]:
        # From the middle outwards, so that neighbouring windows' frames lie apart. A decoder only runs forwards.
        preference = candidates[index].frame.preference
        return -preference, abs(index - len(candidates) // 2) if preference else index

    first: dict[int, CandidateFrame] = {}
    second = []
    for candidate in (candidates[index] for index in sorted(range(len(candidates)), key=order)):
        if first.setdefault(int(candidate.frame.seconds or 0), candidate) is not candidate:
            second.append(candidate)
    return list(first.values()), second
