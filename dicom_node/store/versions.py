"""A study's results follow one another as versions, and only the newest may be sent."""

from pydantic import TypeAdapter
from pydicom.uid import generate_uid

from dicom_node.store.folder import DataFolder, write_durably
from dicom_node.store.tables import DeliveryState, InstanceState, Result, ResultState, Study
from reporting.context import Report
from reporting.identity import Patient, agreed_patient

_REPORT = TypeAdapter(Report)


def new_version(study: Study) -> Result:
    cancel_unsent(study)
    result = Result(version=len(study.results) + 1, uid=generate_uid(prefix=None), state=ResultState.QUEUED)
    study.results.append(result)
    study.is_open = False
    return result


def cancel_unsent(study: Study) -> None:
    """A withdrawal is exempt: it must reach everyone who may hold the wrong result."""
    for result in study.results:
        if result.state == ResultState.QUEUED:
            result.state = ResultState.SUPERSEDED
        for delivery in () if result.is_withdrawal else result.deliveries:
            if delivery.state in (DeliveryState.PENDING, DeliveryState.PARKED):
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


def patient_of(study: Study) -> Patient:
    """A replaced object keeps its say: a result may have gone out under its identity."""
    counted = [row for row in study.instances if row.state != InstanceState.EXCLUDED and not row.is_reconciled]
    return agreed_patient(Patient(**claim) for claim in [study.patient, *(row.patient for row in counted)] if claim)


def save_report(folder: DataFolder, result: Result, report: Report) -> None:
    write_durably(folder.of_result(result) / "report.json", _REPORT.dump_json(report))


def load_report(folder: DataFolder, result: Result) -> Report:
    return _REPORT.validate_json((folder.of_result(result) / "report.json").read_bytes())
