"""The list of studies."""

from contextlib import suppress
from datetime import date, datetime
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, HTTPException, Response
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import selectinload

from dicom_node.console.pages import PageNumber, as_csv, page_of, render, when
from dicom_node.console.visit import Visit, Visiting
from dicom_node.errors import DocumentError
from dicom_node.store.status import State, status_of
from dicom_node.store.tables import Result, ResultState, Study
from dicom_node.store.versions import load_report
from reporting.wording import headline_of

router = APIRouter()
_NEWEST_FIRST = Study.last_received_at.desc()
_MOST_WORDS = 8


def _conditions(
    q: str = "", state: str = "", signing: str = "", since: str = "", until: str = ""
) -> list[ColumnElement[bool]]:
    words = q.replace("^", " ").replace(",", " ").casefold().split()[:_MOST_WORDS]
    conditions = [Study.search_text.contains(word, autoescape=True) for word in words]
    if state:
        conditions.append(Study.needs_attention.is_(True) if state == "attention" else Study.state == state)
    if signing:
        conditions.append(Study.signing.in_(["unsigned", "outdated"] if signing == "open" else [signing]))
    if since:
        conditions.append(Study.last_received_at >= _midnight(since))
    if until:
        conditions.append(Study.last_received_at < _midnight(until) + 86400)
    return conditions


Conditions = Annotated[list[Any], Depends(_conditions)]


@router.get("/")
def worklist(visit: Visiting, conditions: Conditions, page: PageNumber = 1) -> Response:
    names = [peer.name for peer in visit.config.destinations]
    query = select(Study).where(*conditions).options(selectinload(Study.results).selectinload(Result.deliveries))
    with visit.store.reading() as session:
        studies, has_more = page_of(session, query.order_by(_NEWEST_FIRST), page)
        rows = [(study, status_of(study, names), _headline(visit, study)) for study in studies]
        count = select(func.count()).select_from(Study)
        total = session.scalar(count.where(*conditions))
        attention = session.scalar(count.where(Study.needs_attention))
    visit.record("view worklist", visit.request.url.query[:200])
    values = {"rows": rows, "page": page, "has_more": has_more, "total": total, "attention": attention}
    return render(visit.request, "worklist.html", 200, states=get_args(State), **values)


@router.get("/worklist.csv")
def export(visit: Visiting, conditions: Conditions) -> Response:
    visit.record("export worklist", visit.request.url.query[:200])
    columns = {
        "Number": Study.id,
        "Patient ID": Study.patient_id,
        "Patient": Study.patient_name,
        "Accession": Study.accession_number,
        "State": Study.state,
        "Review": Study.signing,
        "Study UID": Study.uid,
    }
    with visit.store.reading() as session:
        query = select(Study.last_received_at, *columns.values()).where(*conditions).order_by(_NEWEST_FIRST)
        return as_csv("worklist", ["Received", *columns], ([when(at), *rest] for at, *rest in session.execute(query)))


def _headline(visit: Visit, study: Study) -> list[str]:
    if study.results and study.results[-1].state == ResultState.RELEASED and not study.is_open:
        with suppress(DocumentError):  # One lost file must not hide the whole list.
            return headline_of(load_report(visit.store.folder, study.results[-1]))
    return []


def _midnight(day: str) -> float:
    try:
        return datetime.combine(date.fromisoformat(day), datetime.min.time()).timestamp()
    except (ValueError, OverflowError) as error:
        raise HTTPException(400, f"{day!r} is not a date in the form YYYY-MM-DD.") from error
