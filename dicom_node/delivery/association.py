"""An association that the node opens, and what the peer's statuses mean."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydicom import Dataset
from pynetdicom import AE, _config, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from dicom_node.config.settings import Pacs
from dicom_node.delivery.outcome import Kind, Outcome
from dicom_node.errors import OperationError
from dicom_node.net.dicom_socket import MAX_PDU, allow_long_uids, harden_socket
from dicom_node.net.tls import client_context

_DUPLICATE, _PROCESSING_FAILURE, _RESOURCE_LIMITATION = 0x0111, 0x0110, 0x0213
_REFUSED_FOR_GOOD = range(0xA770, 0xA77A)
"""dcm4chee's permanent refusals, as for a conflicting Patient ID. The standard has all of A7xx mean "out of resources".
"""
_PDUS_IN_MEMORY = 16


class NoAssociationError(OperationError):
    def __init__(self, peer: Pacs, outcome: Outcome) -> None:
        super().__init__(f"cannot send to {peer.ae_title}: {outcome}")
        self.outcome = outcome


@contextmanager
def associate(peer: Pacs, calling_ae: str, contexts: Sequence[PresentationContext]) -> Iterator[Association]:
    _config.LOG_HANDLER_LEVEL = "none"
    _config.STORE_SEND_CHUNKED_DATASET = True
    allow_long_uids()
    entity = AE(calling_ae)
    entity.connection_timeout = entity.acse_timeout = entity.dimse_timeout = peer.timeout_seconds
    entity.network_timeout = peer.timeout_seconds
    tls = (client_context(peer.tls), peer.host) if peer.tls else None
    handlers: list[Any] = [(evt.EVT_CONN_OPEN, harden_socket)]
    try:
        association = entity.associate(
            peer.host, peer.port, list(contexts), peer.ae_title, MAX_PDU, tls_args=tls, evt_handlers=handlers
        )
    except OSError as error:
        raise NoAssociationError(peer, Outcome(Kind.UNAVAILABLE, f"the name {peer.host} cannot be resolved")) from error
    if not association.is_established:
        raise NoAssociationError(peer, _why_not_established(association, peer))
    _limit_send_queue(association)
    try:
        yield association
    finally:
        association.release()


def store(association: Association, dataset: Dataset | Path) -> Outcome:
    """Send one object. A path is streamed from disk."""
    try:
        return outcome_of(association.send_c_store(dataset))
    except RuntimeError:
        return Outcome(Kind.UNAVAILABLE, "it ended the association")
    except ValueError:
        return Outcome(Kind.REJECTED, "it does not accept this SOP class in this transfer syntax")


def _why_not_established(association: Association, peer: Pacs) -> Outcome:
    if association.is_rejected and (answer := association.acceptor.primitive):
        kind = Kind.REFUSED if answer.result == 0x01 else Kind.UNAVAILABLE
        return Outcome(kind, f"it rejected the association ({answer.reason_str})")
    if association.rejected_contexts:
        return Outcome(Kind.REJECTED, "it accepts none of the offered SOP classes and transfer syntaxes")
    return Outcome(Kind.UNAVAILABLE, f"no DICOM{' over TLS' if peer.tls else ''} answer from {peer.host}:{peer.port}")


def outcome_of(response: Dataset) -> Outcome:
    if "Status" not in response:
        return Outcome(Kind.UNAVAILABLE, "it gave no answer in time, so the outcome is unknown")
    status = int(response.Status)
    if status == _DUPLICATE or code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING):
        kind = Kind.DELIVERED
    elif status in _REFUSED_FOR_GOOD:
        kind = Kind.REJECTED
    elif status >> 8 == 0xA7 or status == _RESOURCE_LIMITATION:
        kind = Kind.UNAVAILABLE
    else:
        kind = Kind.REFUSED if status == _PROCESSING_FAILURE or status >> 12 == 0xC else Kind.REJECTED
    return Outcome(kind, f"status 0x{status:04X}", str(response.get("ErrorComment", "")))


def _limit_send_queue(association: Association) -> None:
    """Bound the association's queue.

    pynetdicom reads a file as fast as it can into a queue without a bound, which a long video would overflow.
    """
    provider, enqueue = association.dul, association.dul.send_pdu

    def send_pdu(primitive: Any) -> None:
        while provider.to_provider_queue.qsize() > _PDUS_IN_MEMORY and provider.is_alive():
            time.sleep(0.001)
        if provider.is_alive():
            enqueue(primitive)

    setattr(provider, "send_pdu", send_pdu)  # noqa: B010
