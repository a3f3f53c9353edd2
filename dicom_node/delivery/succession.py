"""What one version's delivery means for the study's other versions at the same destination."""

from collections.abc import Iterable

from dicom_node.delivery.destination import EarlierVersion, Parcel
from dicom_node.store.folder import DataFolder
from dicom_node.store.tables import Delivery, DeliveryState, Result
from dicom_node.store.versions import results_in_force
from dicom_node.studies.documents import Documents
from reporting.identity import Patient


def parcel_of(folder: DataFolder, delivery: Delivery) -> Parcel:
    result = delivery.result
    filed_together = (row for row in _earlier(result) if _are_filed_together(row, result))
    tried = [row for row in _at_same_destination(delivery, filed_together) if row.was_tried]
    offered = [row for row in tried if row.was_offered]
    return Parcel(
        Documents(folder, result),
        [EarlierVersion(Documents(folder, row.result), row.state == DeliveryState.DELIVERED) for row in offered],
        bool(result.signed_by) and any(row.result.signed_by for row in tried),
        delivery.edition,
    )


def keep_valid_result_last(delivered: Delivery) -> None:
    """Keep a parked signature or retraction from erasing the later result that has overtaken it."""
    result = delivered.result
    if not result.is_retraction:
        replaced = (row for row in _earlier(result) if not row.is_retraction or _are_filed_together(row, result))
        for row in _at_same_destination(delivered, replaced):
            if row.is_unsent:
                row.state, row.detail = DeliveryState.CANCELLED, f"version {result.version} has taken its place"
        return
    later = _at_same_destination(delivered, (row for row in results_in_force(result.study) if row.id > result.id))
    if tried := [row for row in later if row.was_tried]:
        last = tried[-1]
        if last.is_unsent:
            last.edition += 1
        elif last.state == DeliveryState.DELIVERED:
            last.result.deliveries.append(Delivery(destination=last.destination, edition=last.edition + 1))


def _earlier(result: Result) -> list[Result]:
    return result.study.results[: result.version - 1]


def _at_same_destination(delivery: Delivery, results: Iterable[Result]) -> list[Delivery]:
    return [row for result in results for row in result.deliveries if row.destination == delivery.destination]


def _are_filed_together(one: Result, other: Result) -> bool:
    """Whether one would replace the other. An EHR replaces a result by its patient and its filler order number."""
    fillers = {(result.order or {}).get("filler_number", "") for result in (one, other)}
    return len(fillers) == 1 and Patient(**one.patient or {}).has_id_of(Patient(**other.patient or {}))
