"""One study: its findings, their pictures, and its history."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any
from zipfile import ZipFile

from fastapi import APIRouter, HTTPException, Path, Response
from markupsafe import Markup
from sqlalchemy import select

from analyzers.annotations import Annotations, bounds_text, seconds_text
from analyzers.findings import TIMELINE_FILE, Finding, Site
from analyzers.vocabulary import DEFAULT_NAMES
from dicom_node.console.decisions import options_for
from dicom_node.console.pages import render
from dicom_node.console.visit import Visit, Visiting, study_numbered
from dicom_node.documents import Documents
from dicom_node.signing import can_be_signed, model_findings
from dicom_node.status import last_signed, standing_of
from dicom_node.store.tables import AuditEntry, Result, ResultState, Study
from dicom_node.store.versions import analysis_behind, load_report
from reporting import figures
from reporting.codes import EXAMINATIONS
from reporting.context import Decision, Report
from reporting.headline import headline_of
from reporting.identity import Patient
from reporting.wording import time_words, value_words

router = APIRouter(prefix="/studies/{number}")
PictureName = Annotated[str, Path(pattern=r"^[0-9a-f-]{1,40}\.jpg$")]
_SEGMENT_ROWS, _HISTORY_ROWS = 10, 30


@router.get("")
def newest(visit: Visiting, number: int) -> Response:
    return study_page(visit, number)


@router.get("/versions/{version}")
def earlier(visit: Visiting, number: int, version: int) -> Response:
    return study_page(visit, number, version)


def study_page(
    visit: Visit, number: int, version: int | None = None, fault: str = "", entered: Mapping[str, Any] | None = None
) -> Response:
    """With a `fault`, the form shows again what was `entered`."""
    with visit.store.reading() as session:
        study = study_numbered(session, number)
        last = study.results[-1] if study.results else None
        result = _released(study, version) if version else last if last and last.state == ResultState.RELEASED else None
        report = result and load_report(visit.store.folder, result)
        history = select(AuditEntry).where(AuditEntry.study_id == number, ~AuditEntry.action.startswith("view"))
        annotations = Annotations.model_validate(study.annotations or {})
        stated = [(seconds_text(start), str(site)) for start, site in annotations.segments]
        page = render(
            visit.request,
            "study.html",
            400 if fault else 200,
            study=study,
            standing=standing_of(study, [peer.name for peer in visit.config.destinations]),
            report=report,
            is_newest=result is last,
            can_sign=result is last and can_be_signed(study) and visit.may("sign"),
            signed=last_signed(study),
            history=session.scalars(history.order_by(AuditEntry.id.desc()).limit(_HISTORY_ROWS)).all(),
            segments=stated + [("", "")] * max(2, _SEGMENT_ROWS - len(stated)),
            sites=[*DEFAULT_NAMES, Site.UNKNOWN],
            small_bowel=bounds_text(annotations.small_bowel) if annotations.small_bowel else "",
            claims={} if report else Counter(Patient(**row.patient) for row in study.instances),
            fault=fault,
            entered=entered or {},
            **(_shown(report) if report else {}),
        )
    visit.record("view", f"version {result.version}" if result else "", number)
    return page


@router.get("/state")
def state(visit: Visiting, number: int) -> dict[str, str]:
    with visit.store.reading() as session:
        standing = standing_of(study_numbered(session, number))
    return {"state": standing.state, "reason": standing.reason}


@router.get("/versions/{version}/report.pdf")
def pdf(visit: Visiting, number: int, version: int) -> Response:
    with visit.store.reading() as session:
        documents = Documents(visit.store.folder, _released(study_numbered(session, number), version))
    visit.record("view PDF", f"version {version}", number)
    disposition = f'attachment; filename="report-{number}-{version}.pdf"'
    return Response(documents.pdf(), media_type="application/pdf", headers={"Content-Disposition": disposition})


@router.get("/versions/{version}/{kind}/{name}")
def picture(visit: Visiting, number: int, version: int, kind: str, name: PictureName) -> Response:
    with visit.store.reading() as session:
        result = _released(study_numbered(session, number), version)
        folder = visit.store.folder.of_result(analysis_behind(result))
        # The timeline's file of an older result holds every frame, whatever it shows.
        answers = [] if kind == "evidence" else model_findings(load_report(visit.store.folder, analysis_behind(result)))
    try:
        if kind == "evidence":
            return Response((folder / kind / name).read_bytes(), media_type="image/jpeg")
        if all(finding.picture_at(point) != name for finding in answers for point in finding.timeline):
            raise KeyError(name)
        with ZipFile(folder / TIMELINE_FILE) as archive:
            return Response(archive.read(name), media_type="image/jpeg")
    except (FileNotFoundError, KeyError) as error:
        raise HTTPException(404, "There is no such picture.") from error


def _released(study: Study, version: int) -> Result:
    if not 0 < version <= len(study.results) or study.results[version - 1].state != ResultState.RELEASED:
        raise HTTPException(404, "This version has no report.")
    return study.results[version - 1]


def _shown(report: Report) -> dict[str, Any]:
    answers = model_findings(report)
    decisions = report.signature.decisions if report.signature else [Decision()] * len(answers)
    diagram, timed = figures.colon_diagram(report.standing_findings), figures.timeline_finding(answers)
    return {
        "headline": headline_of(report),
        "examination": EXAMINATIONS[report.findings.examination].meaning,
        "findings": [(found, options_for(found), decision) for found, decision in zip(answers, decisions, strict=True)],
        "diagram": diagram and Markup(diagram),
        "timeline": timed and _timeline(timed),
    }


def _timeline(finding: Finding) -> dict[str, Any]:
    def words(value: float | None) -> str:
        return value_words(finding, None) if value is None else f"score {value:.1f}"

    points = [
        {
            "picture": finding.picture_at(point),
            "caption": f"Still, {words(point.value)}"
            if point.seconds is None
            else f"{time_words(point.seconds)}, frame {point.frame}, {words(point.value)}",
        }
        for point in finding.timeline
    ]
    sign = -1 if finding.name == "mean_score" else 1
    scored = [(sign * point.value, index) for index, point in enumerate(finding.timeline) if point.value is not None]
    chart = Markup(figures.timeline_chart(finding))
    return {
        "title": figures.timeline_title(finding),
        "chart": chart,
        "points": points,
        "start": max(scored, default=(0, 0))[1],
    }
