"""What the study page's forms do."""

from collections.abc import Callable

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData

from analyzers.annotations import Annotations, parse_bounds, parse_segments
from analyzers.errors import EndonodeError
from analyzers.vocabulary import Vocabulary
from dicom_node import operations, signing
from dicom_node.console.decisions import decisions_in
from dicom_node.console.study import study_page
from dicom_node.console.visit import Posted, Visit, Visiting, study_numbered, text_of
from dicom_node.errors import OperationError
from dicom_node.store.tables import AuditEntry, Study
from dicom_node.store.versions import load_report

router = APIRouter(prefix="/studies/{number}")
_LONGEST_COMMENT = 600


@router.post("/sign")
def sign(visit: Visiting, number: int, form: Posted) -> Response:
    def action(study: Study) -> str:
        signing.require_newest(study, text_of(form, "version"))
        if not signing.can_be_signed(study):
            raise OperationError("this study has no result to sign")
        if len(comment := " ".join(text_of(form, "comment").split())) > _LONGEST_COMMENT:
            raise OperationError(f"the comment has more than {_LONGEST_COMMENT} characters")
        seen = load_report(visit.store.folder, study.results[-1])
        decisions = decisions_in(form, signing.model_findings(seen))
        signature = signing.Signer(visit.user, visit.console.organization)
        return signing.sign(visit.config, study, seen, signature, decisions, comment)

    visit.require("sign")
    return _act(visit, number, "sign", action, form)


@router.post("/recompute")
def recompute(visit: Visiting, number: int, form: Posted) -> Response:
    def action(study: Study) -> str:
        signing.require_newest(study, text_of(form, "version"))
        rows = [(f"row {n}", text_of(form, f"start-{n}"), text_of(form, f"segment-{n}")) for n in range(1, 200)]
        segments = parse_segments([row for row in rows if row[1] or row[2]], Vocabulary({}))
        bounds = parse_bounds(text) if (text := text_of(form, "small-bowel")) else None
        study.annotations = None  # The form shows them all, so what it leaves out is meant to go.
        return operations.reanalyze(study, Annotations(segments=segments or (), small_bowel=bounds))

    visit.require("sign")
    return _act(visit, number, "reanalyze", action, form)


@router.post("/retry")
def retry(visit: Visiting, number: int, form: Posted) -> Response:
    visit.require("operate")
    return _act(visit, number, "retry", operations.retry, form)


@router.post("/send")
def send(visit: Visiting, number: int, form: Posted) -> Response:
    def action(study: Study) -> str:
        signing.require_newest(study, text_of(form, "version"))
        return operations.resend(study, visit.config.destinations)

    visit.require("operate")
    return _act(visit, number, "resend", action, form)


def _act(visit: Visit, number: int, name: str, action: Callable[[Study], str], form: FormData) -> Response:
    try:
        with visit.store.writing() as session:
            study = study_numbered(session, number)
            session.add(AuditEntry(study_id=number, actor=visit.user.name, action=name, detail=action(study)))
    except signing.StaleError:
        raise
    except EndonodeError as error:
        return study_page(visit, number, fault=str(error), entered=form)
    return RedirectResponse(f"/studies/{number}", 303)
