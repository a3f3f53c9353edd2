"""What an operator can do to a study. Each changes only the store; a running node picks the change up."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from analyzers.annotations import Annotations
from dicom_node.config import Destination
from dicom_node.errors import OperationError
from dicom_node.results import needs_signature, publish
from dicom_node.status import standing_of
from dicom_node.store.folder import DataFolder
from dicom_node.store.tables import Delivery, DeliveryState, InstanceState, ResultState, Study
from dicom_node.store.versions import load_report, new_version, released_version, standing_results
from reporting.identity import IdentityError, Patient, agreed_patient, is_anonymous


def retry(study: Study) -> str:
    stuck = [
        row
        for result in study.results
        for row in result.deliveries
        if row.state in (DeliveryState.PARKED, DeliveryState.PENDING)
    ]
    for delivery in stuck:
        delivery.state, delivery.failures, delivery.refusals, delivery.due_at = DeliveryState.PENDING, 0, 0, 0
    if standing_of(study).state == "failed":
        result = study.results[-1]
        result.state, result.failures, result.due_at = ResultState.QUEUED, 0, 0
        return "queued for analysis again"
    if not stuck:
        raise OperationError(f"nothing to retry: the study is {standing_of(study).state}")
    return f"queued again for {', '.join(delivery.destination for delivery in stuck)}"


def reanalyze(study: Study, annotations: Annotations) -> str:
    """Annotations stay with the study, for later versions too."""
    _require_pixels(study)
    given = annotations.model_dump(mode="json", exclude_defaults=True)
    study.annotations = (study.annotations or {}) | given
    return f"version {new_version(study).version} is queued" + (f" with {json.dumps(given)}" if given else "")


def resend(study: Study, peers: Sequence[Destination]) -> str:
    if study.is_open or not study.results or study.results[-1].state != ResultState.RELEASED:
        raise OperationError(f"there is no result to send: the study is {standing_of(study).state}")
    result = study.results[-1]
    if study.is_upload and is_anonymous(study.patient_id):
        raise OperationError("an upload without a Patient ID cannot be sent")
    if not (destinations := [peer.name for peer in peers if not needs_signature(peer, result)]):
        raise OperationError("this version must be signed before it is sent")
    for delivery in result.deliveries:
        if delivery.destination in destinations and delivery.state != DeliveryState.DELIVERED:
            delivery.state = DeliveryState.CANCELLED
    result.deliveries += [Delivery(destination=name) for name in destinations]
    return f"version {result.version} is queued for {', '.join(destinations)}"


def retract(folder: DataFolder, study: Study, reason: str) -> str:
    """The withdrawal goes under the identity that the result went under, to everyone who may hold it."""
    if not (standing := standing_results(study)):
        raise OperationError("there is nothing to retract: no result of this study stands at any destination")
    holders = dict.fromkeys(row.destination for result in standing for row in result.deliveries if row.was_tried)
    last = load_report(folder, standing[-1])
    result = released_version(study)
    result.is_withdrawal, result.detail, study.reviews = True, reason, []
    result.deliveries = [Delivery(destination=name) for name in holders]
    study.is_retracted = True
    withdrawal = replace(
        last,
        findings=last.findings.model_copy(update={"findings": [], "problems": []}),
        uid=result.uid,
        issued=datetime.now().astimezone(),
        version=result.version,
        replaces=[earlier.uid for earlier in standing],
        withdrawal=reason,
        signature=None,
    )
    publish(folder, result, withdrawal)
    return f"a withdrawal is queued for {', '.join(holders)}; reason: {reason}"


def reconcile(folder: DataFolder, study: Study, stated: Patient, *, all_objects: bool) -> str:
    """Release a study as `stated`'s. Objects that name another Patient ID are left out unless `all_objects`."""
    if standing_of(study).state != "held" and not study.is_retracted:
        raise OperationError(f"the study is not held: it is {standing_of(study).state}")
    current = [row for row in study.instances if row.state in (InstanceState.STORED, InstanceState.EXCLUDED)]
    kept = [row for row in current if all_objects or _may_be(Patient(**row.patient), stated)]
    if not kept:
        raise OperationError(
            "every object names another Patient ID; to file them all under this one, add --all-objects"
        )
    patient = _completed(stated, [Patient(**row.patient) for row in kept if row.patient["id"] in (stated.id, "")])
    for result in standing_results(study):
        sent = load_report(folder, result).context.patient
        if not _may_be(sent, patient):
            raise OperationError(f"version {result.version} went out under another Patient ID: retract it first")
    for row in study.instances:
        row.is_reconciled = True
    kept_ids = {row.id for row in kept}
    for row in current:
        row.state = InstanceState.STORED if row.id in kept_ids else InstanceState.EXCLUDED
    _require_pixels(study)
    study.patient, study.is_retracted = patient.model_dump(), False
    left_out = len(current) - len(kept)
    return (
        f"version {new_version(study).version} is queued for Patient ID {patient.id}, with {left_out} objects left out"
    )


def _may_be(claim: Patient, stated: Patient) -> bool:
    return claim.id in (stated.id, "") and (claim.issuer == stated.issuer or not claim.issuer or not stated.issuer)


def _completed(stated: Patient, claims: Sequence[Patient]) -> Patient:
    """What the operator left out is copied from the objects, provided that they agree on it."""
    given = stated.model_dump(exclude_defaults=True)
    try:
        return agreed_patient([stated, *(claim.model_copy(update=given) for claim in claims)])
    except IdentityError as error:
        raise OperationError(f"{error}: state it with --patient-name, --birth-date or --issuer") from error


def _require_pixels(study: Study) -> None:
    stored = [row for row in study.instances if row.state == InstanceState.STORED]
    if not stored or any(row.file is None for row in stored):
        raise OperationError("the node does not have the study's pixel data: send the whole study again first")
