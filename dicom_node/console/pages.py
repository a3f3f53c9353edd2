"""Pages and CSV files. In both, text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, Any, TypeVar

from fastapi import Query, Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from sqlalchemy import Select
from sqlalchemy.orm import Session

from analyzers import phrases
from dicom_node.console.visit import LOGIN_COOKIE, form_token
from reporting import wording

Row = TypeVar("Row")
PageNumber = Annotated[int, Query(ge=1, le=10**6)]
PAGE_ROWS = 50


def when(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M}"


_templates = Environment(
    loader=PackageLoader("dicom_node.console"), autoescape=True, undefined=StrictUndefined, auto_reload=False
)
_templates.filters |= {"when": when, "person": wording.person_words, "date": wording.date_words}
_templates.globals |= {"wording": wording, "phrases": phrases}


def render(request: Request, template: str, http_status: int = 200, **values: Any) -> Response:
    always = {
        "request": request,
        "visit": getattr(request.state, "visit", None),
        "token": form_token(request.cookies.get(LOGIN_COOKIE, "")),
    }
    return HTMLResponse(_templates.get_template(template).render(always | values), http_status)


def page_of(session: Session, query: Select[Row], page: int) -> tuple[Sequence[Row], bool]:
    """The rows, and whether more follow."""
    rows = session.scalars(query.offset((page - 1) * PAGE_ROWS).limit(PAGE_ROWS + 1)).all()
    return rows[:PAGE_ROWS], len(rows) > PAGE_ROWS


def as_csv(name: str, titles: Sequence[str], rows: Iterable[Sequence[object]]) -> Response:
    # Every cell is quoted, or a spreadsheet that splits at semicolons could find a formula inside one.
    writer = csv.writer(file := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerow(titles)
    writer.writerows([_inert(str(cell)) for cell in row] for row in rows)
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Response(file.getvalue().encode("utf-8-sig"), media_type="text/csv", headers=headers)


def _inert(cell: str) -> str:
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
