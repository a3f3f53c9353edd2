"""A study's results follow one another as versions, and only the newest may be sent."""

import time

from pydantic import TypeAdapter, ValidationError
from pydicom.uid import generate_uid

from dicom_node.errors import DocumentError
from dicom_node.store.folder import DataFolder, write_durably
from dicom_node.store.listing import name_study
from dicom_node.store.tables import DeliveryState, Result, ResultState, Study
from reporting.context import Report

_REPORT = TypeAdapter(Report)
_BYTES_A_SECOND_OF_WAITING = 2e6
"""An hour of HD video lets shorter studies pass for about 45 minutes, and no longer."""


def new_version(study: Study) -> Result:
    cancel_unsent(study)
    result = Result(version=len(study.results) + 1, uid=generate_uid(prefix=None), state=ResultState.QUEUED)
    result.folder = result.uid
    result.start_by = time.time() + sum(row.size or 0 for row in study.instances) / _BYTES_A_SECOND_OF_WAITING
    study.results.append(result)
    study.is_open = False
    name_study(study)
    return result


def released_version(study: Study) -> Result:
    """One that a person makes, with no analysis."""
    result = new_version(study)
    result.study_id, result.state = study.id, ResultState.RELEASED
    return result


def move_to_new_folder(result: Result) -> None:
    """For the next attempt, where a frozen process could wake and write into the folder of the last."""
    result.folder = f"{result.uid}-{result.attempts}"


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


def note_identity(result: Result, report: Report) -> None:
    context = report.context
    result.patient, result.patient_id = context.patient.model_dump(), context.patient.id
    result.order = context.order.model_dump(exclude_defaults=True)


def save_report(folder: DataFolder, result: Result, report: Report) -> None:
    write_durably(folder.of_result(result) / "report.json", _REPORT.dump_json(report))


def load_report(folder: DataFolder, result: Result) -> Report:
    """Refuses a report that is not this row's, however it came into the folder."""
    remedy = "restore its folder, or run `endonode reanalyze`"
    try:
        report = _REPORT.validate_json((folder.of_result(result) / "report.json").read_bytes())
    except (FileNotFoundError, ValidationError) as error:
        raise DocumentError(f"the report of version {result.version} is missing or damaged: {remedy}") from error
    context = report.context
    is_same_study = context.study_instance_uid.replace("\0", " ") == result.study.uid
    if report.uid != result.uid or not is_same_study or result.patient not in (None, context.patient.model_dump()):
        raise DocumentError(f"the folder of version {result.version} holds another result's report: {remedy}")
    return report
