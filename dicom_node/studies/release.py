"""Where a released version goes, and whether it must be signed first."""

from dicom_node.config.settings import Config, Destination
from dicom_node.store.status import last_signed
from dicom_node.store.tables import Delivery, DeliveryState, Result
from reporting.wording import NO_ANALYSIS_APPLIES


def first_deliveries(config: Config, result: Result) -> list[Delivery]:
    if not result.study.origin.is_sent_unasked or result.detail == NO_ANALYSIS_APPLIES:
        return []
    return [
        Delivery(
            destination=peer.name,
            state=DeliveryState.UNSIGNED if needs_signature(peer, result) else DeliveryState.PENDING,
        )
        for peer in config.destinations
    ]


def needs_signature(peer: Destination, result: Result) -> bool:
    """Whether the destination asks for one, or has had one: an unreviewed result never follows a signed one."""
    is_automated = not result.signed_by and not result.is_retraction
    return is_automated and (peer.hold_until_signed or last_signed(result.study) is not None)
