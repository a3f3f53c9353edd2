"""Find studies."""

from collections.abc import Iterator

from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from dicom_node.errors import OperationError
from dicom_node.store.tables import Result, Study


def find_study(session: Session, reference: str) -> Study:
    """Find a study by Study Instance UID or by the number that `status` shows."""
    study = session.scalar(select(Study).where(Study.uid == reference))
    if study is None and reference.isdecimal() and len(reference) < 10:
        study = session.get(Study, int(reference))
    if study is None:
        raise OperationError(f"no study has the number or UID {reference}")
    return study


def newest_studies(session: Session, *, needing_attention: bool = False) -> Iterator[Study]:
    query = select(Study).options(selectinload(Study.results).selectinload(Result.deliveries)).order_by(Study.id.desc())
    query = query.where(Study.needs_attention) if needing_attention else query
    yield from session.scalars(query.execution_options(yield_per=200))
