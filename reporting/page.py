"""The one-page report. Typst sets it from page.typ, and gets all text as data, never as markup."""

import json
import threading
from collections.abc import Callable, Sequence
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal

import typst

from analyzers.catalogue import kind_of
from analyzers.findings import Evidence, Finding, NoteKind
from analyzers.phrases import probabilities_of, title_of, value_of, verdict_of
from reporting import wording
from reporting.codes import EXAMINATIONS
from reporting.context import Report, derived_uid, without_control_characters
from reporting.figures import colon_diagram, timeline_chart, timeline_of

ReadPicture = Callable[[str], bytes]
"""A function that reads a picture from the path that evidence gives."""

_MOST_FRAMES, _MOST_ROWS, _MOST_WARNINGS = 8, 16, 4
_LONGEST_TEXT = 700
_PICTURE_PPI = 150
_NO_FONT = "(cannot be shown: the node lacks a font for it)"
_setting = threading.Lock()


def report_pdf(report: Report, read_picture: ReadPicture, findings: Sequence[Finding] | None = None) -> bytes:
    return _set(report, report.current_findings if findings is None else findings, read_picture, "pdf")


def report_png(report: Report, read_picture: ReadPicture) -> bytes:
    return _set(report, report.current_findings, read_picture, "png")


def ownership_mark(report: Report) -> str:
    """A mark of the report's patient that stands in the PDF's metadata, where it can be checked without reading the
    page.
    """
    return derived_uid(report.uid, report.context.study_instance_uid, report.context.patient.model_dump_json())


def key_frames(findings: Sequence[Finding]) -> list[tuple[Finding, Evidence]]:
    """The frames to show: each finding's first frame before any finding's second, and no frame twice but to show an
    outline.
    """
    chosen: dict[tuple[str, int, bool], tuple[Finding, Evidence]] = {}
    ordered = sorted(findings, key=lambda finding: -kind_of(finding).prominence(finding))
    for rank in zip_longest(*([(finding, seen) for seen in finding.evidence] for finding in ordered)):
        for finding, seen in filter(None, rank):
            chosen.setdefault((seen.sop_instance_uid, seen.frame, bool(seen.outline)), (finding, seen))
    return sorted(list(chosen.values())[:_MOST_FRAMES], key=lambda pair: pair[1].seconds or 0)


def can_show(text: str) -> bool:
    """Whether the fonts have every letter. PDF/A forbids the empty box that stands for a missing letter."""
    if text.isascii():
        return True
    try:
        with _setting:
            _compiler().compile(b"#sys.inputs.text", format="pdf", sys_inputs={"text": text}, pdf_standards="a-2b")
    except typst.TypstError:
        return False
    return True


def _set(report: Report, findings: Sequence[Finding], read_picture: ReadPicture, kind: Literal["pdf", "png"]) -> bytes:
    frames = [(finding, seen, name) for finding, seen in key_frames(findings) if (name := seen.overlay or seen.picture)]
    diagram, timeline = colon_diagram(findings), timeline_of(findings)
    figures = {"diagram": diagram and diagram.svg, "timeline": timeline and timeline_chart(timeline)}
    content = _content(report, findings) | {
        "frames": [_caption(finding, seen) for finding, seen, _ in frames],
        "timeline_title": timeline and timeline.chart.title,
        "diagram_title": diagram and diagram.title,
    }
    # As numbers, since Typst takes only text from memory, and a temporary file would leave them on a disk.
    pictures = {"pictures": [list(read_picture(name)) for _, _, name in frames]}
    files: Any = {
        "main.typ": Path(__file__).with_name("page.typ").read_bytes(),
        "content.json": json.dumps(_printable(content) | figures | pictures).encode(),
    }
    with _setting:
        page = _compiler().compile(files, format=kind, ppi=_PICTURE_PPI, timestamp=int(report.issued.timestamp()))
    assert isinstance(page, bytes)
    return page


def _content(report: Report, findings: Sequence[Finding]) -> dict[str, Any]:
    context, patient, signature = report.context, report.context.patient, report.signature
    assessed = [finding for finding in findings if finding.value is not None and not kind_of(finding).is_supplement]
    rows = [[title_of(finding), value_of(finding), _remark(finding)] for finding in assessed]
    if len(rows) > _MOST_ROWS:
        rows[_MOST_ROWS - 1 :] = [[f"{len(rows) - _MOST_ROWS + 1} more findings", "See the Structured Report", ""]]
    retracted = report.retraction is not None
    return {
        "title": f"{EXAMINATIONS[report.findings.examination].meaning}: automated analysis",
        "mark": ownership_mark(report),
        "state": report.state.upper(),
        "status": " ".join([wording.status_of(report), *([] if retracted else wording.succession_of(report))]),
        "facts": [
            ["Patient", wording.person_words(patient.name)],
            ["Patient ID", patient.id + (f" ({patient.issuer})" if patient.issuer else "")],
            ["Born, sex", ", ".join(filter(None, (wording.date_words(patient.birth_date), patient.sex)))],
            ["Study date", wording.date_words(context.date)],
            ["Accession", context.accession_number],
            ["Report", f"Version {report.version}, {report.issued_at_site:%Y-%m-%d %H:%M}"],
        ],
        "warnings": [f"Reason: {report.retraction}"]
        if retracted
        else wording.warnings_of(report.findings)[:_MOST_WARNINGS],
        "headline": wording.headline_of(report),
        "comment": signature.comment if signature else "",
        "rows": rows,
        "not_assessed": [verdict_of(finding) for finding in findings if finding.value is None]
        + [note.text for finding in findings for note in finding.notes_of(NoteKind.GAP)],
        "small_print": [] if retracted else wording.small_print(report, findings),
        "footer": f"Study {context.study_instance_uid}",
    }


def _remark(finding: Finding) -> str:
    notes = [note.text for note in finding.notes_of(NoteKind.CAVEAT, NoteKind.REVIEW)]
    return " ".join([f"{odds.capitalize()}.", *notes] if (odds := probabilities_of(finding)) else notes)


def _caption(finding: Finding, seen: Evidence) -> list[str]:
    caption = kind_of(finding).caption
    subject = f"{caption} {finding.number or ''}".strip() if caption else str(finding.site or "").capitalize()
    place = "" if seen.seconds is None else wording.time_words(seen.seconds)
    return [" · ".join(filter(None, (subject, place))), value_of(finding)]


def _printable(content: Any) -> Any:
    if isinstance(content, dict):
        return {key: _printable(value) for key, value in content.items()}
    if isinstance(content, list):
        return [_printable(item) for item in content]
    if not isinstance(content, str):
        return content
    text = without_control_characters(content)[:_LONGEST_TEXT]
    return text if can_show(text) else " ".join(dict.fromkeys(w if can_show(w) else _NO_FONT for w in text.split()))


@cache
def _compiler() -> typst.Compiler:
    return typst.Compiler()
