"""A study's results follow one another as versions. An automated one is sent only while it is the newest."""

import time

from pydicom.uid import generate_uid

from dicom_node.errors import DocumentError
from dicom_node.store.folder import DataFolder, write_durably
from dicom_node.store.listing import name_study
from dicom_node.store.tables import DeliveryState, Result, ResultState, Study
from reporting.context import Report
from reporting.stored_reports import read_report, report_json

_BYTES_A_SECOND_OF_WAITING = 2e6
"""The weight of a study's size in the queue.

An hour of HD video lets shorter studies pass for about 45 minutes, and no longer.
"""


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
    """A version that a person makes, with no analysis."""
    result = new_version(study)
    result.study_id, result.state = study.id, ResultState.RELEASED
    return result


def move_to_new_folder(result: Result) -> None:
    """Name a new folder for the next attempt, since a frozen process could wake and write into the last."""
    result.folder = f"{result.uid}-{result.attempts}"


def cancel_unsent(study: Study, *, signed_too: bool = False) -> None:
    """Cancel what a newer version overtakes. A signature is always delivered, and so is a retraction."""
    for result in study.results:
        if result.state == ResultState.QUEUED:
            result.state = ResultState.SUPERSEDED
        if not result.is_retraction and (signed_too or not result.signed_by):
            for delivery in result.deliveries:
                if delivery.is_unsent or delivery.state == DeliveryState.UNSIGNED:
                    delivery.state = DeliveryState.CANCELLED


def results_in_force(study: Study) -> list[Result]:
    """The versions that a destination may hold or is sure to get, and that no retraction has followed."""
    in_force: list[Result] = []
    for result in study.results:
        if result.is_retraction:
            in_force = []
        elif any(row.was_tried or (result.signed_by and row.is_unsent) for row in result.deliveries):
            in_force.append(result)
    return in_force


def analysis_behind(result: Result) -> Result:
    """The version whose folder has the pictures, which a signature or a retraction does not copy."""
    earlier = result.study.results[: result.version]
    return next(row for row in reversed(earlier) if not row.signed_by and not row.is_retraction)


def note_identity(result: Result, report: Report) -> None:
    context = report.context
    result.patient, result.patient_id = context.patient.model_dump(), context.patient.id
    result.order = context.order.model_dump(exclude_defaults=True)


def save_report(folder: DataFolder, result: Result, report: Report) -> None:
    write_durably(folder.of_result(result) / "report.json", report_json(report))


def load_report(folder: DataFolder, result: Result) -> Report:
    """The result's report. One that is not this row's is refused, however it came into the folder."""
    remedy = "restore its folder, or run `endonode reanalyze`"
    try:
        report = read_report((folder.of_result(result) / "report.json").read_bytes())
    except (FileNotFoundError, ValueError) as error:
        raise DocumentError(f"the report of version {result.version} is missing or damaged: {remedy}") from error
    context = report.context
    is_same_study = context.study_instance_uid.replace("\0", " ") == result.study.uid
    if report.uid != result.uid or not is_same_study or result.patient not in (None, context.patient.model_dump()):
        raise DocumentError(f"the folder of version {result.version} holds another result's report: {remedy}")
    return report
