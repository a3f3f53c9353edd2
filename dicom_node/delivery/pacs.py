"""C-STORE and C-ECHO as a client."""

import io
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydicom import Dataset, dcmread, uid
from pynetdicom import AE, _config, build_context, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from dicom_node.config import Pacs
from dicom_node.delivery.outcome import Kind, Outcome
from dicom_node.dicom_socket import MAX_PDU, VERIFICATION, allow_long_uids, harden_socket
from dicom_node.tls import client_context
from reporting.kinds import SOP_CLASSES, ObjectKind

UNCOMPRESSED = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
_DUPLICATE, _PROCESSING_FAILURE, _RESOURCE_LIMITATION = 0x0111, 0x0110, 0x0213
_REFUSED_FOR_GOOD = range(0xA770, 0xA77A)
"""dcm4chee's, as for a conflicting Patient ID, though the standard has all of A7xx mean "out of resources"."""
_PDUS_IN_MEMORY = 16


def store_objects(peer: Pacs, calling_ae: str, file_of: Callable[[ObjectKind], bytes]) -> Outcome:
    """One attempt sends them all. A repeat sends the same objects, which a PACS that has them ignores."""
    outcome, declined = Outcome(Kind.DELIVERED, "this version has none of the chosen objects"), []
    with associate(peer, calling_ae, _contexts(peer)) as association:
        if isinstance(association, Outcome):
            return association
        for kind in peer.objects or SOP_CLASSES:
            if SOP_CLASSES[kind] not in _accepted(association) and not _is_required(kind, peer):
                declined.append(kind)
            elif content := file_of(kind):
                answer = replace(store(association, dcmread(io.BytesIO(content))), was_offered=True)
                if answer.kind == Kind.DELIVERED:
                    outcome = answer
                elif answer.kind == Kind.UNAVAILABLE or _is_required(kind, peer):
                    return answer if kind == "sr" else replace(answer, summary=f"{kind}: {answer.summary}")
                else:
                    declined.append(kind)
    return replace(outcome, summary=outcome.summary + _without(declined))


def echo(peer: Pacs, calling_ae: str) -> Outcome:
    with associate(peer, calling_ae, [build_context(VERIFICATION), *_contexts(peer)]) as association:
        if isinstance(association, Outcome):
            return association
        accepted = _accepted(association)
        declined = [kind for kind in peer.objects or SOP_CLASSES if SOP_CLASSES[kind] not in accepted]
        if lacking := [
            SOP_CLASSES[kind].name.removesuffix(" Storage") for kind in declined if _is_required(kind, peer)
        ]:
            return Outcome(Kind.REJECTED, f"it does not accept {', '.join(lacking)}")
        if VERIFICATION in accepted and (answer := _outcome(association.send_c_echo())).kind != Kind.DELIVERED:
            return answer
        return Outcome(Kind.DELIVERED, f"it accepts the results{_without(declined)}")


def _contexts(peer: Pacs) -> list[PresentationContext]:
    return [build_context(SOP_CLASSES[kind], list(UNCOMPRESSED)) for kind in peer.objects or SOP_CLASSES]


def _accepted(association: Association) -> set[uid.UID | None]:
    return {context.abstract_syntax for context in association.accepted_contexts}


def _is_required(kind: ObjectKind, peer: Pacs) -> bool:
    return kind == "sr" or peer.objects is not None


def _without(declined: Sequence[ObjectKind]) -> str:
    return f", without {', '.join(declined)}, which it does not take" if declined else ""


@contextmanager
def associate(peer: Pacs, calling_ae: str, contexts: Sequence[PresentationContext]) -> Iterator[Association | Outcome]:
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
    except OSError:
        yield Outcome(Kind.UNAVAILABLE, f"the name {peer.host} cannot be resolved")
        return
    if not association.is_established:
        yield _why_not_established(association, peer)
        return
    _limit_send_queue(association)
    try:
        yield association
    finally:
        association.release()


def store(association: Association, dataset: Dataset | Path) -> Outcome:
    """A path is streamed from disk."""
    try:
        return _outcome(association.send_c_store(dataset))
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
    return Outcome(Kind.UNAVAILABLE, f"no DICOM{' over TLS' * bool(peer.tls)} answer from {peer.host}:{peer.port}")


def _outcome(response: Dataset) -> Outcome:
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
    """pynetdicom reads a file as fast as it can into a queue without a bound, which a long video would overflow."""
    provider, enqueue = association.dul, association.dul.send_pdu

    def send_pdu(primitive: Any) -> None:
        while provider.to_provider_queue.qsize() > _PDUS_IN_MEMORY and provider.is_alive():
            time.sleep(0.001)
        if provider.is_alive():
            enqueue(primitive)

    setattr(provider, "send_pdu", send_pdu)  # noqa: B010
