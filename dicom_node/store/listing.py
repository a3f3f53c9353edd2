"""Keep the columns that lists filter and search by in step with a study's other rows."""

from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from dicom_node.store.status import signing_of, status_of
from dicom_node.store.tables import Delivery, InstanceState, Result, Study
from reporting.identity import Patient


def note_changes(session: Session, *_: object) -> None:
    changed = (row for row in (*session.new, *session.dirty) if isinstance(row, Study | Result | Delivery))
    session.info.setdefault("changed", set()).update(changed)


def update_changed(session: Session) -> None:
    session.flush()
    results = (row.result if isinstance(row, Delivery) else row for row in session.info.pop("changed", ()))
    for study in {row.study if isinstance(row, Result) else row for row in results}:
        _update_state(study)
    session.flush()
    session.info.pop("changed", None)  # Or each later call in this transaction would update them all again.


def update_all(session: Session) -> None:
    everything = selectinload(Study.instances), selectinload(Study.results).selectinload(Result.deliveries)
    last = 0
    while batch := session.scalars(
        select(Study).options(*everything).where(Study.id > last).order_by(Study.id).limit(500)
    ).all():
        for study in batch:
            name_study(study)
        update_changed(session)
        last = batch[-1].id


def name_study(study: Study, arriving: Patient | None = None) -> None:
    """Set the columns that name the study.

    Lists show the first patient named. A search finds the study by any of them.
    """
    rows = () if arriving else (row for row in study.instances if row.state != InstanceState.EXCLUDED)
    claims = [
        claim for claim in (study.patient, arriving and arriving.model_dump(), *(r.patient for r in rows)) if claim
    ]
    names = dict.fromkeys((claim["id"], claim["name"]) for claim in claims)
    study.patient_id, study.patient_name = next(iter(names), ("", ""))
    words = [study.accession_number, study.uid, study.source_uid or "", *(text for pair in names for text in pair)]
    study.search_text = " ".join(words).replace("^", " ").casefold()


def _update_state(study: Study) -> None:
    status = status_of(study)
    study.state, study.needs_attention = status.state, status.needs_attention
    if not study.is_open or study.signing != "unsigned":
        study.signing = signing_of(study)
