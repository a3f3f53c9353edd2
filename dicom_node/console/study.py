"""One study: its findings, their pictures, and its history."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any
from zipfile import ZipFile

from fastapi import APIRouter, HTTPException, Path, Response
from sqlalchemy import select

from analyzers.annotations import Annotations, bounds_text, seconds_text
from analyzers.findings import TIMELINE_FILE, Site
from analyzers.segment_names import DEFAULT_NAMES
from dicom_node.console.pages import render
from dicom_node.console.review import report_view
from dicom_node.console.visit import Visit, Visiting, study_numbered
from dicom_node.store.status import last_signed, status_of
from dicom_node.store.tables import AuditEntry, Result, ResultState, Study
from dicom_node.store.versions import analysis_behind, load_report
from dicom_node.studies.choices import proposal_for
from dicom_node.studies.documents import Documents
from dicom_node.studies.signing import LONGEST_COMMENT, can_be_signed, full_names
from reporting.identity import Patient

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
    visit: Visit,
    number: int,
    version: int | None = None,
    fault: str = "",
    entered: Mapping[str, Any] | None = None,
    http_status: int = 200,
) -> Response:
    """The study's page. With a `fault`, the form shows again what was `entered`."""
    with visit.store.reading() as session:
        study = study_numbered(session, number)
        last = study.results[-1] if study.results else None
        result = _released(study, version) if version else last if last and last.state == ResultState.RELEASED else None
        report = result and load_report(visit.store.folder, result)
        history = select(AuditEntry).where(AuditEntry.study_id == number, ~AuditEntry.action.startswith("view"))
        annotations = Annotations.model_validate(study.annotations or {})
        stated = [(seconds_text(start), str(site)) for start, site in annotations.segments]
        can_sign = result is last and can_be_signed(study) and visit.may("sign")
        proposal = proposal_for(visit.store.folder, study, report, visit.user) if report and can_sign else None
        page = render(
            visit.request,
            "study.html",
            http_status,
            study=study,
            status=status_of(study, [peer.name for peer in visit.config.destinations]),
            report=report,
            is_newest=result is last,
            proposal=proposal,
            longest_comment=LONGEST_COMMENT,
            full_names=full_names(study),
            signed=last_signed(study),
            history=session.scalars(history.order_by(AuditEntry.id.desc()).limit(_HISTORY_ROWS)).all(),
            segments=stated + [("", "")] * max(2, _SEGMENT_ROWS - len(stated)),
            sites=[*DEFAULT_NAMES, Site.UNKNOWN],
            small_bowel=bounds_text(annotations.small_bowel) if annotations.small_bowel else "",
            claims={} if report else Counter(Patient(**row.patient) for row in study.instances),
            fault=fault,
            entered=entered or {},
            **(report_view(report, proposal) if report else {}),
        )
    visit.record("view", f"version {result.version}" if result else "", number)
    return page


@router.get("/state")
def state(visit: Visiting, number: int) -> dict[str, str]:
    with visit.store.reading() as session:
        status = status_of(study_numbered(session, number))
    return {"state": status.state, "reason": status.reason}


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
        answers = [] if kind == "evidence" else load_report(visit.store.folder, analysis_behind(result)).answers
    try:
        if kind == "evidence":
            return Response((folder / kind / name).read_bytes(), media_type="image/jpeg")
        if all(point.picture != name for finding in answers for point in finding.timeline):
            raise KeyError(name)
        with ZipFile(folder / TIMELINE_FILE) as archive:
            return Response(archive.read(name), media_type="image/jpeg")
    except (FileNotFoundError, KeyError) as error:
        raise HTTPException(404, "There is no such picture.") from error


def _released(study: Study, version: int) -> Result:
    if not 0 < version <= len(study.results) or study.results[version - 1].state != ResultState.RELEASED:
        raise HTTPException(404, "This version has no report.")
    return study.results[version - 1]
