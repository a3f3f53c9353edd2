"""Which delivery goes next. Order matters within a patient, and between patients nothing waits for anything."""

import time

from sqlalchemy import select
from sqlalchemy.orm import Session

from dicom_node.store.tables import Delivery, DeliveryState, Result


def next_delivery(session: Session, destination: str) -> Delivery | None:
    """The one under way, or else the one that has been due longest."""
    under_way = select(Delivery).where(Delivery.started_at.is_not(None), Delivery.destination == destination)
    if delivery := session.scalar(under_way.limit(1)):
        return delivery
    columns = Delivery.id, Delivery.due_at, Delivery.found_destination_down, Delivery.steps_aside
    pending = (
        select(*columns, Result.study_id, Result.patient_id)
        .join(Delivery.result)
        .where(Delivery.state == DeliveryState.PENDING, Delivery.destination == destination)
    )
    studies, patients, free = set[int](), set[str](), list[tuple[float, int]]()
    for number, due_at, found_down, steps_aside, study, patient in session.execute(pending.order_by(Delivery.id)):
        if study not in studies and patient not in patients:
            if found_down:  # One delivery knocks for all, until the destination is back.
                free = [(due_at, number)]
                break
            free.append((due_at, number))
        studies.add(study)
        if not steps_aside:
            patients.add(patient)
    return session.get_one(Delivery, min(free)[1]) if free and min(free)[0] <= time.time() else None


def has_been_overtaken(delivery: Delivery) -> bool:
    """Whether a later delivery has gone through. Then the destination works, and what it refuses is this result."""
    later = select(Delivery.id).where(
        Delivery.id > delivery.id,
        Delivery.destination == delivery.destination,
        Delivery.state == DeliveryState.DELIVERED,
    )
    return delivery.session.scalar(later.limit(1)) is not None
