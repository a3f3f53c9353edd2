"""How often clinicians agree with each model, and who did what."""

from collections import defaultdict
from datetime import datetime

from fastapi import APIRouter, Response
from sqlalchemy import ColumnElement, Integer, cast, func, select

from analyzers.catalogue import declarations
from analyzers.utilities.intervals import wilson
from dicom_node.console.pages import PageNumber, as_csv, page_of, render
from dicom_node.console.visit import Visiting
from dicom_node.store.tables import AuditEntry, Review

router = APIRouter()
_MONTHS_SHOWN = 24


@router.get("/agreement")
def agreement(visit: Visiting) -> Response:
    model = Review.task, Review.model, Review.model_sha256
    counts = select(*model, func.min(Review.at), func.sum(cast(Review.agreed, Integer)), func.count())
    tallies: dict[tuple[str, ...], dict[str, tuple[int, int]]] = defaultdict(dict)
    with visit.store.reading() as session:
        for *key, at, agreed, count in session.execute(counts.group_by(*model, cast(Review.at / 3600, Integer))):
            for period in ("All", f"{datetime.fromtimestamp(at):%Y-%m}"):
                before = tallies[tuple(key)].get(period, (0, 0))
                tallies[tuple(key)][period] = before[0] + agreed, before[1] + count
    models = {
        key: [(period, *tally, *wilson(*tally)) for period, tally in sorted(periods.items(), reverse=True)][
            : 1 + _MONTHS_SHOWN
        ]
        for key, periods in sorted(tallies.items())
    }
    titles = {task: title for analyzer in declarations() for task, title in analyzer.tasks.items()}
    return render(visit.request, "agreement.html", models=models, titles=titles)


@router.get("/audit")
def audit(visit: Visiting, who: str = "", study: str = "", page: PageNumber = 1) -> Response:
    visit.require("audit")
    with visit.store.reading() as session:
        query = select(AuditEntry).where(*_conditions(who, study)).order_by(AuditEntry.id.desc())
        rows, has_more = page_of(session, query, page)
    return render(visit.request, "audit.html", rows=rows, page=page, has_more=has_more)


@router.get("/audit.csv")
def export_audit(visit: Visiting, who: str = "", study: str = "") -> Response:
    visit.require("audit")
    visit.record("export audit log")
    columns = AuditEntry.at, AuditEntry.study_id, AuditEntry.actor, AuditEntry.action, AuditEntry.detail
    with visit.store.reading() as session:
        found = session.execute(select(*columns).where(*_conditions(who, study)).order_by(AuditEntry.id))
        rows = ([f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M:%S}", number or "", *rest] for at, number, *rest in found)
        return as_csv("audit", ["When", "Study", "Who", "Action", "Detail"], rows)


def _conditions(who: str, study: str) -> list[ColumnElement[bool]]:
    number = int(study) if study.isdecimal() and len(study) < 10 else -1
    asked = (who, AuditEntry.actor == who.strip()), (study, AuditEntry.study_id == number)
    return [condition for text, condition in asked if text]
