"""What an operator can do to a study. Each changes only the store; a running node picks the change up."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from analyzers.annotations import Annotations
from dicom_node.config.settings import Destination
from dicom_node.errors import OperationError
from dicom_node.store.folder import DataFolder
from dicom_node.store.status import status_of
from dicom_node.store.tables import Delivery, DeliveryState, Result, ResultState, Study
from dicom_node.store.versions import (
    cancel_unsent,
    load_report,
    new_version,
    note_identity,
    released_version,
    results_in_force,
    save_report,
)
from dicom_node.studies.identity import birth_date_conflict
from dicom_node.studies.release import needs_signature
from reporting.identity import Patient, is_anonymous


def retry(study: Study) -> str:
    stuck = [row for result in study.results for row in result.deliveries if row.is_unsent]
    for delivery in stuck:
        delivery.state, delivery.failures, delivery.refusals, delivery.due_at = DeliveryState.PENDING, 0, 0, 0
    if status_of(study).state == "failed":
        result = study.results[-1]
        result.state, result.failures, result.due_at = ResultState.QUEUED, 0, 0
        return "queued for analysis again"
    if not stuck:
        raise OperationError(f"nothing to retry: the study is {status_of(study).state}")
    return f"queued again for {', '.join(delivery.destination for delivery in stuck)}"


def stuck_studies(session: Session) -> Sequence[Study]:
    """The studies that `retry` can help: failed, parked, or waiting after a failed attempt."""
    is_stuck = (Delivery.state == DeliveryState.PARKED) | (
        (Delivery.state == DeliveryState.PENDING) & (Delivery.failures > 0)
    )
    undelivered = select(Result.study_id).join(Result.deliveries).where(is_stuck)
    stuck = select(Study).where(Study.id.in_(undelivered) | (Study.state == "failed"))
    return session.scalars(stuck.order_by(Study.id)).all()


def reanalyze(study: Study, annotations: Annotations) -> str:
    """Queue a new version. Annotations stay with the study, for later versions too."""
    require_pixels(study)
    given = annotations.model_dump(mode="json", exclude_defaults=True)
    study.annotations = (study.annotations or {}) | given
    return f"version {new_version(study).version} is queued" + (f" with {json.dumps(given)}" if given else "")


def resend(study: Study, peers: Sequence[Destination]) -> str:
    if study.is_open or not study.results or study.results[-1].state != ResultState.RELEASED:
        raise OperationError(f"there is no result to send: the study is {status_of(study).state}")
    result = study.results[-1]
    if not study.origin.is_sent_unasked and is_anonymous(study.patient_id):
        raise OperationError("an upload without a Patient ID cannot be sent")
    if not result.deliveries and (conflict := birth_date_conflict(study, Patient(**result.patient or {}))):
        raise OperationError(f"{conflict}, so this one cannot be sent")
    if not (destinations := [peer.name for peer in peers if not needs_signature(peer, result)]):
        raise OperationError("this version must be signed before it is sent")
    for delivery in result.deliveries:
        if delivery.destination in destinations and delivery.state != DeliveryState.DELIVERED:
            delivery.state = DeliveryState.CANCELLED
    editions = {row.destination: row.edition for row in result.deliveries}
    result.deliveries += [Delivery(destination=name, edition=editions.get(name, 0)) for name in destinations]
    return f"version {result.version} is queued for {', '.join(destinations)}"


def retract(folder: DataFolder, study: Study, reason: str) -> str:
    """The retraction goes under the identity that the result went under, to everyone who may hold it."""
    if not (in_force := results_in_force(study)):
        raise OperationError("there is nothing to retract: no result of this study stands at any destination")
    holders = dict.fromkeys(row.destination for result in in_force for row in result.deliveries if row.was_tried)
    last = load_report(folder, in_force[-1])
    cancel_unsent(study, signed_too=True)
    result = released_version(study)
    result.is_retraction, result.detail, study.reviews = True, reason, []
    result.deliveries = [Delivery(destination=name) for name in holders]
    study.is_retracted = True
    note_identity(result, last)
    retraction = replace(
        last,
        findings=last.findings.model_copy(update={"findings": [], "problems": []}),
        uid=result.uid,
        issued=datetime.now().astimezone(),
        version=result.version,
        replaces=[earlier.uid for earlier in in_force],
        retraction=reason,
        signature=None,
    )
    save_report(folder, result, retraction)
    return f"a retraction is queued for {', '.join(holders) or 'no destination, as none was sent it'}; reason: {reason}"


def require_pixels(study: Study) -> None:
    if not study.stored or any(row.file is None for row in study.stored):
        raise OperationError("the node does not have the study's pixel data: send the whole study again first")
