"""The colon diagram and the timeline, as SVG for the PDF and the console. No text from a study enters them."""

from collections.abc import Sequence
from dataclasses import dataclass

from analyzers.catalogue import kind_of
from analyzers.declarations import Chart
from analyzers.findings import Finding, Site
from reporting.wording import time_words

GRADE_COLOURS = ("#cde7d3", "#f5dc7e", "#ec9440", "#b3261e")
"""The colours of the grades, each darker than the last, so that they keep their order in grey."""
_UNGRADED, _INK, _MUTED = "#e4e8ec", "#1b2733", "#566573"
_FONT = 'font-family="Noto Sans, DejaVu Sans, sans-serif"'

# Each segment's course, the place of its grade, and the place and anchor of its name. As seen from the front.
_SEGMENTS = {
    Site.CECUM: ("M96,208V179", (96, 194), (75, 198, "end"), "Cecum"),
    Site.ASCENDING: ("M96,177V91", (96, 134), (75, 138, "end"), "Ascending"),
    Site.HEPATIC_FLEXURE: ("M96,89Q94,50 128,60", (103, 64), (77, 52, "end"), "Hepatic fl."),
    Site.TRANSVERSE: ("M130,60.6Q176,78 222,55", (176, 68), (176, 39, "middle"), "Transverse"),
    Site.SPLENIC_FLEXURE: ("M224,54Q258,38 256,80", (249, 55), (275, 46, "start"), "Splenic fl."),
    Site.DESCENDING: ("M256,82V168", (256, 125), (277, 129, "start"), "Descending"),
    Site.SIGMOID: ("M256,170C256,216 222,188 198,198", (238, 196), (268, 211, "start"), "Sigmoid"),
    Site.RECTOSIGMOID: ("M196,199Q177,206 176,224", (182, 208), (164, 188, "middle"), "Junction"),
    Site.RECTUM: ("M176,226V260", (176, 243), (197, 250, "start"), "Rectum"),
}


@dataclass(frozen=True)
class Diagram:
    title: str
    svg: str


@dataclass(frozen=True)
class Timeline:
    finding: Finding
    chart: Chart


def colon_diagram(findings: Sequence[Finding]) -> Diagram | None:
    """The diagram, if some segment has a name: colouring the whole colon by its worst part would mislead."""
    kind = next((kind_of(one) for one in findings if kind_of(one).colon_map and one.site in _SEGMENTS), None)
    if kind is None or (colon_map := kind.colon_map) is None:
        return None
    grades = {finding.site: finding.value for finding in kind.among(findings)}
    parts = []
    for site, (course, (x, y), (name_x, name_y, anchor), name) in _SEGMENTS.items():
        grade = grades.get(site)
        colour = _UNGRADED if grade is None else GRADE_COLOURS[int(grade)]
        mark = str(int(grade)) if grade is not None else "?" if site in grades else ""
        parts += [
            f'<path d="{course}" fill="none" stroke="{colour}" stroke-width="30"/>',
            _text(x, y + 5, mark, 15, "middle", "#fff" if grade == 3 else _INK, 'font-weight="700"'),
            _text(name_x, name_y, name, 11, anchor),
        ]
    for index, (colour, name) in enumerate([*zip(GRADE_COLOURS, "0123", strict=True), (_UNGRADED, "no grade")]):
        left = 78 + 36 * index
        parts += [f'<rect x="{left}" y="272" width="12" height="12" fill="{colour}"/>', _text(left + 16, 282, name, 11)]
    parts.append(_text(70, 282, colon_map.legend, 11, "end"))
    return Diagram(colon_map.title, _svg("0 22 352 268", colon_map.title, parts))


def timelines_of(findings: Sequence[Finding]) -> list[Timeline]:
    """The leading chart, and then any other that shows more than a trace of something."""
    charted = [Timeline(one, chart) for one in findings if (chart := kind_of(one).chart) and len(one.timeline) > 1]
    ranked = sorted(charted, key=lambda timeline: -timeline.chart.precedence)
    return ranked[:1] + [
        other
        for other in ranked[1:]
        if other.chart.precedence and other.chart is not ranked[0].chart
        if any(point.value is not None and other.chart.severity(point.value) >= 0.1 for point in other.finding.timeline)
    ]


def timeline_of(findings: Sequence[Finding]) -> Timeline | None:
    return next(iter(timelines_of(findings)), None)


def timeline_chart(timeline: Timeline) -> str:
    """The chart, whose bars fill the width from 4% to 100%."""
    chart, points, parts = timeline.chart, timeline.finding.timeline, []
    lowest, highest = chart.lowest, chart.highest
    step = 672 / len(points)
    for level in range(lowest, highest + 1, max(1, (highest - lowest) // 4)):
        y = 92 - 80 * (level - lowest) / (highest - lowest)
        parts += [f'<path d="M28,{y:.1f}H700" stroke="#dde2e7"/>', _text(20, y + 4, str(level), 11, "end")]
    for index, point in enumerate(points):
        place = f'x="{28 + index * step:.2f}" width="{step * (0.9 if step > 5 else 1.05):.2f}"'
        if point.value is None:
            parts.append(f'<rect {place} y="98" height="5" fill="#8794a1"/>')
            continue
        share = (point.value - lowest) / (highest - lowest)
        colour = GRADE_COLOURS[round(3 * chart.severity(point.value))]
        parts.append(f'<rect {place} y="{92 - 80 * share:.1f}" height="{80 * share + 3:.1f}" fill="{colour}"/>')
    for index, anchor in {0: "start", len(points) // 2: "middle", len(points) - 1: "end"}.items():
        seconds, x = points[index].seconds, 28 + step * (index + {"start": 0, "middle": 0.5, "end": 1}[anchor])
        parts.append(_text(x, 118, "still" if seconds is None else time_words(seconds), 11, anchor))
    if any(point.value is None for point in points):
        parts += ['<rect x="28" y="127" width="14" height="5" fill="#8794a1"/>', _text(47, 133, "not assessed", 11)]
    return _svg("0 0 700 138", chart.title, parts)


def _text(x: float, y: float, text: str, size: int, anchor: str = "start", colour: str = _MUTED, more: str = "") -> str:
    return (
        f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size}" text-anchor="{anchor}" fill="{colour}" {more}>{text}</text>'
    )


def _svg(box: str, label: str, parts: Sequence[str]) -> str:
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{box}" role="img" aria-label="{label}" {_FONT}>'
    return f"{opening}{''.join(parts)}</svg>"
