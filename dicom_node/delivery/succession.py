"""What one version's delivery means for the study's other versions at the same destination."""

from collections.abc import Iterable

from dicom_node.store.tables import Delivery, DeliveryState, Result
from dicom_node.store.versions import standing_results
from reporting.identity import Patient

_UNSENT = (DeliveryState.PENDING, DeliveryState.PARKED)


def corrects_a_signed_version(delivery: Delivery) -> bool:
    result = delivery.result
    signed = (row for row in _earlier(result) if row.signed_by and _are_filed_together(row, result))
    return bool(result.signed_by) and any(row.was_tried for row in _at_same_destination(delivery, signed))


def keep_valid_result_last(delivered: Delivery) -> None:
    """A withdrawal that was parked can be overtaken by the result that follows it, which it must not erase."""
    result = delivered.result
    if not result.is_withdrawal:
        replaced = (row for row in _earlier(result) if row.is_withdrawal and _are_filed_together(row, result))
        for row in _at_same_destination(delivered, replaced):
            if row.state in _UNSENT:
                row.state, row.detail = DeliveryState.CANCELLED, f"version {result.version} has taken its place"
        return
    later = _at_same_destination(delivered, (row for row in standing_results(result.study) if row.id > result.id))
    if tried := [row for row in later if row.was_tried]:
        last = tried[-1]
        if last.state in _UNSENT:
            last.edition += 1
        elif last.state == DeliveryState.DELIVERED:
            last.result.deliveries.append(Delivery(destination=last.destination, edition=last.edition + 1))


def _earlier(result: Result) -> list[Result]:
    return result.study.results[: result.version - 1]


def _at_same_destination(delivery: Delivery, results: Iterable[Result]) -> list[Delivery]:
    return [row for result in results for row in result.deliveries if row.destination == delivery.destination]


def _are_filed_together(one: Result, other: Result) -> bool:
    """An EHR replaces a result by its patient and its filler order number."""
    fillers = {(result.order or {}).get("filler_number", "") for result in (one, other)}
    return len(fillers) == 1 and Patient(**one.patient or {}).has_id_of(Patient(**other.patient or {}))
