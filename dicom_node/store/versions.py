"""A study's results follow one another as versions, and only the newest may be sent."""

import time
import uuid

from pydantic import TypeAdapter
from pydicom.uid import generate_uid

from dicom_node.store.folder import DataFolder, write_durably
from dicom_node.store.listing import name_study
from dicom_node.store.tables import DeliveryState, InstanceState, Result, ResultState, Study
from reporting.context import Report
from reporting.identity import Patient, agreed_patient

_REPORT = TypeAdapter(Report)
_BYTES_A_SECOND_OF_WAITING = 2e6
"""An hour of HD video lets shorter studies pass for about 45 minutes, and no longer."""


def new_version(study: Study) -> Result:
    cancel_unsent(study)
    result = Result(version=len(study.results) + 1, uid=generate_uid(prefix=None), state=ResultState.QUEUED)
    result.start_by = time.time() + sum(row.size or 0 for row in study.instances) / _BYTES_A_SECOND_OF_WAITING
    study.results.append(result)
    study.is_open = False
    name_study(study)
    return result


def released_version(study: Study) -> Result:
    """One that a person makes, with no analysis."""
    result = new_version(study)
    result.study_id, result.state = study.id, ResultState.RELEASED
    move_to_new_folder(result)
    return result


def move_to_new_folder(result: Result) -> None:
    result.folder = f"{result.version}-{uuid.uuid4().hex[:6]}"


def cancel_unsent(study: Study) -> None:
    """A withdrawal is exempt: it must reach everyone who may hold the wrong result."""
    for result in study.results:
        if result.state == ResultState.QUEUED:
            result.state = ResultState.SUPERSEDED
        for delivery in () if result.is_withdrawal else result.deliveries:
            if delivery.state in (DeliveryState.PENDING, DeliveryState.PARKED, DeliveryState.UNSIGNED):
                delivery.state = DeliveryState.CANCELLED


def standing_results(study: Study) -> list[Result]:
    """Those that some destination may hold and that no withdrawal has followed."""
    standing: list[Result] = []
    for result in study.results:
        if result.is_withdrawal:
            standing = []
        elif any(delivery.was_tried for delivery in result.deliveries):
            standing.append(result)
    return standing


def analysis_behind(result: Result) -> Result:
    """The version whose folder has the pictures, which a signature or a withdrawal does not copy."""
    earlier = result.study.results[: result.version]
    return next(row for row in reversed(earlier) if not row.signed_by and not row.is_withdrawal)


def patient_of(study: Study) -> Patient:
    """A replaced object keeps its say: a result may have gone out under its identity."""
    counted = [row for row in study.instances if row.state != InstanceState.EXCLUDED and not row.is_reconciled]
    return agreed_patient(Patient(**claim) for claim in [study.patient, *(row.patient for row in counted)] if claim)


def save_report(folder: DataFolder, result: Result, report: Report) -> None:
    write_durably(folder.of_result(result) / "report.json", _REPORT.dump_json(report))


def load_report(folder: DataFolder, result: Result) -> Report:
    return _REPORT.validate_json((folder.of_result(result) / "report.json").read_bytes())
