"""A report as the study's page shows it: a row for each finding, the diagram and the timeline."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from markupsafe import Markup

from analyzers.catalogue import kind_of
from analyzers.derivation import ACCEPTED, Decision
from analyzers.findings import Finding
from analyzers.phrases import answer_of, title_of, value_of
from dicom_node.console.decisions import decision_words, options_for
from dicom_node.studies.choices import Proposal
from reporting import figures
from reporting.codes import EXAMINATIONS
from reporting.context import Report
from reporting.wording import details_of, headline_of, time_words


@dataclass(frozen=True)
class Row:
    finding: Finding
    details: list[str]
    options: list[tuple[str, str, bool]]
    """The value, the words and the state of each choice."""
    signed_as: str
    """What the signed report has in place of the model's answer, if it has something else."""
    change: str
    """Why the signer should look at it again."""


def report_view(report: Report, proposal: Proposal | None) -> dict[str, Any]:
    """The template's values. There is a `proposal` where the visitor can sign."""
    answers = report.answers
    diagram = figures.colon_diagram(report.current_findings)
    return {
        "headline": headline_of(report),
        "examination": EXAMINATIONS[report.findings.examination].meaning,
        "rows": [
            _row(report, answer, answers[index + 1 :], proposal)
            for index, answer in enumerate(answers)
            if not kind_of(answer).is_supplement
        ],
        "overtaken": _overtaken(answers, proposal) if proposal else [],
        "diagram": diagram and Markup(diagram.svg),
        "timelines": [_timeline(timeline) for timeline in figures.timelines_of(answers)],
    }


def _row(report: Report, answer: Finding, following: Sequence[Finding], proposal: Proposal | None) -> Row:
    supplements = takewhile(lambda finding: kind_of(finding).is_supplement, following)
    details = [*details_of(answer), *(f"{kind_of(one).code.meaning}: {value_of(one)}." for one in supplements)]
    signed = next((finding for finding in report.current_findings if finding.id == answer.id), None)
    signed_as = "Left out of the signed report" if signed is None else ""
    if signed and signed.value != answer.value:
        signed_as = f"Signed as: {value_of(signed)}"
    if proposal is None:
        return Row(answer, details, [], signed_as, "")
    chosen, options = proposal.carried.decisions.get(answer.id), options_for(answer)
    offered = [(value, decision_words(answer, decision), decision == chosen) for value, decision in options.items()]
    if chosen not in options.values():
        offered.insert(0, ("", "Choose again", True))
    return Row(answer, details, offered, signed_as, _change(answer, proposal))


def _change(answer: Finding, proposal: Proposal) -> str:
    if answer.id not in proposal.carried.changed:
        return ""
    if (earlier := proposal.carried.changed[answer.id]) is None:
        return "Look at this: it is new since the last review."
    if earlier.value == answer.value:
        return "Look again: it rests on other pictures than at the last review."
    return f"Look again: at the last review, the model's answer was {answer_of(earlier)}."


def _overtaken(answers: Sequence[Finding], proposal: Proposal) -> list[str]:
    """The visitor's unsigned choices that differ from what someone signed after them."""
    if (choices := proposal.overtaken) is None:
        return []
    lines = []
    for answer in answers:
        decision: Decision | None = choices.decisions.get(answer.id)
        if decision and decision != proposal.carried.decisions.get(answer.id, ACCEPTED):
            lines.append(f"{title_of(answer)}: {decision_words(answer, decision)}")
    return lines if choices.comment in ("", proposal.comment) else [*lines, f"Comment: {choices.comment}"]


def _timeline(timeline: figures.Timeline) -> dict[str, Any]:
    chart, points = timeline.chart, timeline.finding.timeline
    shown = []
    for point in points:
        moment = "Still" if point.seconds is None else f"{time_words(point.seconds)}, frame {point.frame}"
        score = "not assessable" if point.value is None else f"score {point.value:.1f}"
        shown.append({"picture": point.picture, "caption": f"{moment}, {score}"})
    sign = 1 if chart.opens_at_worst else -1
    scored = [(sign * chart.severity(point.value), n) for n, point in enumerate(points) if point.value is not None]
    svg = Markup(figures.timeline_chart(timeline))
    return {"title": chart.title, "chart": svg, "points": shown, "start": max(scored, default=(0, 0))[1]}
