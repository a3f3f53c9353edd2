"""What carries over from one analysis of a study to the next: the ids of findings, and a signer's decisions."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from analyzers.catalogue import kind_of
from analyzers.derivation import ACCEPTED, ContradictionError, Decision, Decisions, derive
from analyzers.findings import Evidence, Finding


def with_distinct_ids(findings: Sequence[Finding]) -> list[Finding]:
    """The findings, with a suffix on each repeated id.

    Two examinations in one study can suggest one code, for example.
    """
    counts, distinct = Counter[str](), []
    for finding in findings:
        counts[finding.id] += 1
        repeat = counts[finding.id]
        distinct.append(finding if repeat == 1 else finding.model_copy(update={"id": f"{finding.id}.{repeat}"}))
    return distinct


def with_earlier_ids(findings: Sequence[Finding], earlier: Sequence[Finding]) -> list[Finding]:
    """The findings, with a polyp under its earlier id even if another of its frames is now the clearest."""
    taken, renamed = {finding.id for finding in findings}, []
    earlier_ids = {finding.id for finding in earlier}
    for finding in findings:
        kind = kind_of(finding)
        if kind.identified_by == "picture" and finding.id not in earlier_ids:
            same = (old.id for old in kind.among(earlier) if old.id not in taken and _rest_on_same(old, finding))
            finding = finding.model_copy(update={"id": next(same, finding.id)})
            taken.add(finding.id)
        renamed.append(finding)
    return renamed


@dataclass(frozen=True)
class CarriedOver:
    decisions: dict[str, Decision]
    """The decisions that still apply. A finding that lacks one must be decided again."""
    changed: dict[str, Finding | None]
    """The findings that are not what the signer saw, each with the answer at that time, or None if it is new."""


def carry_over(decisions: Decisions, then: Sequence[Finding], now: Sequence[Finding]) -> CarriedOver:
    """Apply decisions on the models' earlier answers to their present ones."""
    by_id, carried = {old.id: old for old in then}, {}
    changed: dict[str, Finding | None] = {}
    for finding in now:
        if twin := _unchanged_twin(finding, then, decisions):
            if twin.id in decisions:
                carried[finding.id] = decisions[twin.id]
            else:
                changed[finding.id] = twin
        else:
            changed[finding.id] = by_id.get(finding.id)
            if finding.id not in by_id or decisions.get(finding.id) == ACCEPTED:
                carried[finding.id] = ACCEPTED
    if list(then) != list(now):
        for finding in _undoing_corrections(decisions, then, carried, now):
            changed[finding.id] = by_id[finding.id]
            carried.pop(finding.id, None)
    return CarriedOver(carried, changed)


def _unchanged_twin(finding: Finding, then: Sequence[Finding], decisions: Decisions) -> Finding | None:
    """The same answer on the same pictures. A segment that was renamed has it under another id."""
    twins = [old for old in kind_of(finding).among(then) if old.value == finding.value and _rest_on_same(old, finding)]
    if own := [old for old in twins if old.id == finding.id]:
        return own[0]
    if finding.is_derived or kind_of(finding).identified_by != "site":
        return None
    return min(twins, key=lambda old: (old.is_derived, decisions.get(old.id) == ACCEPTED), default=None)


def _undoing_corrections(
    decisions: Decisions, then: Sequence[Finding], carried: Decisions, now: Sequence[Finding]
) -> list[Finding]:
    """The findings whose correction the new analysis puts in doubt, though their own answer is unchanged."""
    with suppress(ContradictionError):  # Then the signer is told on signing.
        before, after = ({one.id: one for one in derive(*pair)} for pair in ((then, decisions), (now, carried)))
        answers = {old.id: old.value for old in then}
        known = {point.sop_instance_uid for old in then for point in old.timeline}
        return [
            finding
            for finding in now
            if (signed := before.get(finding.id)) and signed.value != answers[finding.id] and finding.id in after
            if (after[finding.id].value != signed.value and not finding.is_derived)
            or _shows_worse(finding, after[finding.id], known)
        ]
    return []


def _shows_worse(answer: Finding, corrected: Finding, known_objects: set[str]) -> bool:
    """Whether an object that came later looks worse to the model than the corrected value."""
    if (chart := kind_of(answer).chart) is None or not isinstance(corrected.value, int | float):
        return False
    new = (point.value for point in answer.timeline if point.sop_instance_uid not in known_objects)
    return any(value is not None and chart.severity(round(value)) > chart.severity(corrected.value) for value in new)


def _rest_on_same(one: Finding, other: Finding) -> bool:
    if one.evidence or other.evidence:
        return any(_overlap(first, second) for first in one.evidence for second in other.evidence)
    frames = ([(point.sop_instance_uid, point.frame) for point in finding.timeline] for finding in (one, other))
    return next(frames) == next(frames) and (bool(one.timeline) or one.id == other.id)


def _overlap(one: Evidence, other: Evidence) -> bool:
    """Whether they are one frame and, if they have outlines, each outline's middle lies within the other's extent."""
    if (one.sop_instance_uid, one.frame) != (other.sop_instance_uid, other.frame):
        return False
    axes = zip(zip(*one.outline, strict=True), zip(*other.outline, strict=True), strict=False)
    return all(_holds_middle(ours, theirs) and _holds_middle(theirs, ours) for ours, theirs in axes)


def _holds_middle(extent: Sequence[float], other: Sequence[float]) -> bool:
    return min(extent) <= (min(other) + max(other)) / 2 <= max(extent)
