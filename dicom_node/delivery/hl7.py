"""The EHR as a destination: an ORU over MLLP, and its acknowledgement."""

import hashlib
import re
import socket
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from dicom_node.config.settings import Config, Ehr
from dicom_node.delivery.destination import EarlierVersion, Parcel
from dicom_node.delivery.outcome import Kind, Outcome
from dicom_node.net.mllp import FramingError, framed, unframed
from dicom_node.net.tls import client_context
from reporting.oru import findings_for, observation_result
from reporting.oru_settings import OruSettings
from reporting.ownership import is_oru_of
from reporting.sent_observations import SentMessage, observations_left_by

# HL7 2.5, 2.9.2.2 and 2.9.3.2: AR also means "system down", CR is a fault in the header, and CE any other reason.
_MEANING = {
    "AA": Kind.DELIVERED,
    "CA": Kind.DELIVERED,
    "AR": Kind.UNAVAILABLE,
    "CE": Kind.UNAVAILABLE,
    "AE": Kind.REJECTED,
    "CR": Kind.REJECTED,
}


def send(config: Config, peer: Ehr, parcel: Parcel) -> Outcome:
    return send_message(peer, _message(peer, parcel))


def _message(peer: Ehr, parcel: Parcel) -> bytes:
    """The ORU, which is made anew only if the operator changes a setting. Each edition has its own control id."""
    documents = parcel.documents
    names = set(OruSettings.model_fields) - (set() if peer.embed_pdf else {"embed_pdf"})
    settings = hashlib.sha256(peer.model_dump_json(include=names).encode()).hexdigest()[:8]
    report, addressee = documents.report, f"{peer.name}+{parcel.edition}" if parcel.edition else peer.name

    def make() -> bytes:
        pdf = documents.pdf_of(findings_for(report, peer)) if peer.embed_pdf else None
        corrects, sent = parcel.corrects_a_signed_version, observations_left_by(_sent_before(peer, parcel))
        return observation_result(report, peer, addressee, pdf=pdf, corrects=corrects, sent_before=sent)

    return documents.kept(f"oru-{addressee}-{settings}.hl7", make, partial(is_oru_of, report, peer, addressee))


def _sent_before(peer: Ehr, parcel: Parcel) -> Iterator[SentMessage]:
    """The messages as they were kept, since another version of the node may have numbered them otherwise."""
    name = re.compile(rf"oru-{re.escape(peer.name)}(\+\d+)?-[0-9a-f]{{8}}\.hl7")
    other_editions = [EarlierVersion(parcel.documents, is_acknowledged=False)] if parcel.edition else []
    for earlier in [*parcel.earlier, *other_editions]:
        for content in earlier.documents.all_kept(name):
            yield SentMessage(content.decode(peer.character_set, errors="ignore"), earlier.is_acknowledged)


def send_message(peer: Ehr, message: bytes) -> Outcome:
    """Send a message and wait for its ACK. Each message gets a connection of its own, so that a late ACK has nowhere to
    arrive.
    """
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


def probe(config: Config, peer: Ehr) -> Outcome:
    """Test the connection. HL7 has no echo, so this only connects."""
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
    """The code, the control id and the text, from MSA alone.

    hl7apy gives up on the whole message for a flaw in an MSH that says nothing of the outcome.
    """
    lines = [line.strip() for line in re.split(r"[\r\n]+", answer.decode("utf-8-sig", errors="replace"))]
    acknowledgement = next((line for line in lines if line.startswith("MSA") and len(line) > 3), "MSA|")
    _, code, answered_id, text = [*acknowledgement.split(acknowledgement[3]), "", ""][:4]
    errors = (line for line in lines if line.startswith("ERR"))
    return code.strip().upper(), answered_id.strip().upper(), " ".join([text, *errors]).strip()[:300]
