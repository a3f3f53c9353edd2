"""Send an HL7 message over MLLP and wait for its acknowledgement."""

import re
import socket
import time
from collections.abc import Iterator
from dataclasses import replace

from dicom_node.config import Ehr
from dicom_node.delivery.mllp import FramingError, framed, unframed
from dicom_node.delivery.outcome import Kind, Outcome
from dicom_node.tls import client_context

# HL7 2.5, 2.9.2.2 and 2.9.3.2: AR also means "system down", CR is a fault in the header, and CE any other reason.
_MEANING = {
    "AA": Kind.DELIVERED,
    "CA": Kind.DELIVERED,
    "AR": Kind.UNAVAILABLE,
    "CE": Kind.UNAVAILABLE,
    "AE": Kind.REJECTED,
    "CR": Kind.REJECTED,
}


def send_message(peer: Ehr, message: bytes) -> Outcome:
    """Each message gets a connection of its own, so that a late ACK has nowhere to arrive."""
    try:
        connection = _connect(peer)
    except OSError as error:
        return _unreachable(peer, error)
    with connection:
        return replace(_exchange(peer, connection, message), was_offered=True)


def _exchange(peer: Ehr, connection: socket.socket, message: bytes) -> Outcome:
    control_id = message.split(b"|", 10)[9].decode()
    unanswered = "it sent no ACK"
    try:
        connection.sendall(framed(message))
        for answer in unframed(_chunks(connection, time.monotonic() + peer.timeout_seconds)):
            code, answered_id, comment = _read_ack(answer)
            kind = _MEANING.get(code)
            # A receiver that cannot parse a message cannot echo its id either.
            if kind and (answered_id == control_id or (not answered_id and kind != Kind.DELIVERED)):
                return Outcome(kind, f"ACK {code}", comment)
            unanswered = "its ACK was for another message" if kind else "its answer was not an ACK"
    except FramingError as error:
        return Outcome(Kind.UNAVAILABLE, f"its answer has a framing fault: {error}")
    except OSError as error:
        return _unreachable(peer, error)
    return Outcome(Kind.UNAVAILABLE, f"{unanswered}, so the outcome is unknown")


def probe(peer: Ehr) -> Outcome:
    """HL7 has no echo, so this only connects."""
    try:
        with _connect(peer):
            return Outcome(Kind.DELIVERED, "it accepts connections")
    except OSError as error:
        return _unreachable(peer, error)


def _connect(peer: Ehr) -> socket.socket:
    context = client_context(peer.tls) if peer.tls else None
    connection = socket.create_connection((peer.host, peer.port), peer.timeout_seconds)
    return context.wrap_socket(connection, server_hostname=peer.host) if context else connection


def _unreachable(peer: Ehr, error: OSError) -> Outcome:
    return Outcome(Kind.UNAVAILABLE, f"cannot reach {peer.host}:{peer.port} ({error.strerror or error})")


def _chunks(connection: socket.socket, deadline: float) -> Iterator[bytes]:
    while (remaining := deadline - time.monotonic()) > 0:
        connection.settimeout(remaining)
        try:
            chunk = connection.recv(65536)
        except TimeoutError:
            return
        if not chunk:
            return
        yield chunk


def _read_ack(answer: bytes) -> tuple[str, str, str]:
    """From MSA alone. hl7apy gives up on the whole message for a flaw in an MSH that says nothing of the outcome."""
    lines = [line.strip() for line in re.split(r"[\r\n]+", answer.decode("utf-8-sig", errors="replace"))]
    acknowledgement = next((line for line in lines if line.startswith("MSA") and len(line) > 3), "MSA|")
    _, code, answered_id, text = [*acknowledgement.split(acknowledgement[3]), "", ""][:4]
    errors = (line for line in lines if line.startswith("ERR"))
    return code.strip().upper(), answered_id.strip().upper(), " ".join([text, *errors]).strip()[:300]
