"""What the study page's forms do."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Depends, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData

from analyzers.annotations import Annotations, parse_bounds, parse_segments
from analyzers.errors import EndonodeError
from analyzers.segment_names import Vocabulary
from dicom_node.console.decisions import choices_in, version_in
from dicom_node.console.interruptions import keep_form, review_form
from dicom_node.console.study import study_page
from dicom_node.console.visit import Posted, Visit, Visiting, study_numbered, text_of
from dicom_node.store.tables import AuditEntry, Study
from dicom_node.studies import operations, signing

router = APIRouter(prefix="/studies/{number}")
Reviewed = Annotated[FormData, Depends(review_form)]


@router.post("/sign")
def sign(visit: Visiting, number: int, form: Reviewed) -> Response:
    visit.require("sign")
    with visit.store.reading() as session:
        choices = choices_in(form, visit.store.folder, study_numbered(session, number))
    try:
        signing.sign(visit.config, visit.store, number, signing.Signer(visit.user, visit.console.organization), choices)
    except signing.AlreadySignedError:
        return RedirectResponse(f"/studies/{number}?signed=already", 303)
    except EndonodeError as error:
        keep_form(visit.store, visit.user, number, form)
        return _refused(visit, number, error, form)
    return RedirectResponse(f"/studies/{number}?signed=now", 303)


@router.post("/recompute")
def recompute(visit: Visiting, number: int, form: Reviewed) -> Response:
    def action(study: Study) -> str:
        signing.require_newest(study, version_in(form))
        rows = [(f"row {n}", text_of(form, f"start-{n}"), text_of(form, f"segment-{n}")) for n in range(1, 200)]
        segments = parse_segments([row for row in rows if row[1] or row[2]], Vocabulary({}))
        bounds = parse_bounds(text) if (text := text_of(form, "small-bowel")) else None
        study.annotations = None  # The form shows them all, so what it leaves out is meant to go.
        return operations.reanalyze(study, Annotations(segments=segments or (), small_bowel=bounds))

    visit.require("sign")
    keep_form(visit.store, visit.user, number, form)
    return _act(visit, number, "reanalyze", action, form)


@router.post("/retry")
def retry(visit: Visiting, number: int, form: Posted) -> Response:
    visit.require("operate")
    return _act(visit, number, "retry", operations.retry, form)


@router.post("/send")
def send(visit: Visiting, number: int, form: Posted) -> Response:
    def action(study: Study) -> str:
        signing.require_newest(study, version_in(form))
        return operations.resend(study, visit.config.destinations)

    visit.require("operate")
    return _act(visit, number, "resend", action, form)


def _act(visit: Visit, number: int, name: str, action: Callable[[Study], str], form: FormData) -> Response:
    try:
        with visit.store.writing() as session:
            study = study_numbered(session, number)
            session.add(AuditEntry(study_id=number, actor=visit.user.name, action=name, detail=action(study)))
    except EndonodeError as error:
        return _refused(visit, number, error, form)
    return RedirectResponse(f"/studies/{number}", 303)


def _refused(visit: Visit, number: int, error: EndonodeError, form: FormData) -> Response:
    if isinstance(error, signing.StaleError):  # Segment times from an older version must not fill the newer's form.
        return study_page(visit, number, fault=str(error), http_status=409)
    return study_page(visit, number, fault=str(error), entered=form, http_status=400)
