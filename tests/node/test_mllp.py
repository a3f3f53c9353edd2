import socket
import threading
from codecs import BOM_UTF8
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dicom_node.config.settings import Ehr
from dicom_node.delivery.hl7 import send_message
from dicom_node.delivery.outcome import Kind
from dicom_node.demo.peers import acknowledgement, free_port
from dicom_node.net.mllp import FramingError, framed, unframed
from tests.support.node import ScriptedEhr

messages = st.binary(max_size=40).map(lambda data: data.translate(None, b"\x0b\x1c"))


@given(st.lists(messages, max_size=4), st.sets(st.integers(0, 180)))
def test_messages_survive_any_split(sent, cuts):
    wire = b"".join(map(framed, sent))
    edges = [0, *sorted(cuts), 999]
    assert list(unframed(wire[start:end] for start, end in zip(edges, edges[1:], strict=False))) == sent  # noqa: RUF007


@given(messages, st.data())
def test_a_message_without_its_end_is_never_taken(message, draw):
    with pytest.raises(FramingError):
        list(unframed([framed(message)[: draw.draw(st.integers(1, len(message) + 1))]]))


def test_an_endless_message_is_refused():
    with pytest.raises(FramingError, match="4 MB"):
        list(unframed([b"\x0b", *[b"x" * 65536] * 99]))


@pytest.fixture
def ehr():
    with closing(ScriptedEhr()) as ehr:
        yield ehr


def send(port, control_id=b"ONE", seconds=5):
    peer = Ehr(name="ehr", kind="hl7", host="127.0.0.1", port=port, timeout_seconds=seconds)
    return send_message(peer, b"MSH|^~\\&|A|B|C|D|20260101||ORU^R01|%s|P|2.5.1\r" % control_id)


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        (b"AA", Kind.DELIVERED),
        (b"CA", Kind.DELIVERED),
        (b"AE", Kind.REJECTED),
        (b"CR", Kind.REJECTED),
        (b"AR", Kind.UNAVAILABLE),
        (b"CE", Kind.UNAVAILABLE),
        (b"XX", Kind.UNAVAILABLE),
    ],
)
def test_each_acknowledgement_code(ehr, code, kind):
    ehr.script = [lambda control_id: [framed(acknowledgement(control_id, code))]]
    assert send(ehr.port, seconds=1).kind == kind


def test_an_ack_one_byte_at_a_time_is_reassembled(ehr):
    ehr.script = [lambda control_id: [bytes([byte]) for byte in framed(acknowledgement(control_id))]]
    assert send(ehr.port).kind == Kind.DELIVERED


@pytest.mark.parametrize(
    "answer",
    [
        framed(b"MSH|^~\\&|||||||ACK|9|P|2.3\r\nMSA|AA|ONE|ok \xfc\r\n"),
        framed(BOM_UTF8 + b"MSH|^~\\&|||||||ACK|9|P|2.5.1\rMSA|AA|ONE\r"),
        BOM_UTF8 + framed(b"MSH|^~\\&|||||||ACK|9|P|2.5.1\rMSA|AA|ONE\r"),
        framed(b"MSH|^~&|||||||ACK|9|P|2.5.1\rMSA|AA|ONE\r"),
        framed(b"MSH|^~\\&#|||||||ACK|9|P|2.5.1\rMSA|AA|ONE\r"),
        framed(b"MSH|^~\\&#|||||||ACK|9|P|2.8\rSFT|engine\rMSA|AA|ONE|||||more\r"),
        framed(b"MSH!^~\\&!!!!!!!ACK!9!P!2.5\rMSA!AA!ONE"),
        framed(b"\r\nMSH|^~\\&\nMSA|AA|ONE"),
    ],
)
def test_an_ack_as_other_engines_write_it(ehr, answer):
    ehr.script = [lambda _: [answer]]
    assert send(ehr.port).kind == Kind.DELIVERED


def test_an_ack_without_framing_is_named(ehr):
    ehr.script = [lambda control_id: [acknowledgement(control_id)]]
    outcome = send(ehr.port)
    assert (outcome.kind, "framing" in outcome.summary) == (Kind.UNAVAILABLE, True)


@pytest.mark.parametrize("other", [b"OTHER", b""])
def test_an_ack_for_another_message_is_not_a_delivery(ehr, other):
    ehr.script = [lambda _: [framed(acknowledgement(other))]]
    assert send(ehr.port, seconds=0.5).kind == Kind.UNAVAILABLE


def test_a_late_ack_is_never_credited_to_the_next_message(ehr):
    second_arrived = threading.Event()
    ehr.script = [
        lambda control_id: second_arrived.wait(9) and [framed(acknowledgement(control_id))],
        lambda _: second_arrived.set() or [framed(acknowledgement(b"ONE"))],
    ]
    assert send(ehr.port, b"ONE", 0.5).kind == send(ehr.port, b"TWO", 0.5).kind == Kind.UNAVAILABLE


def test_a_receiver_that_is_down():
    assert send(free_port()).kind == Kind.UNAVAILABLE


def test_a_port_stays_reserved_before_and_after_its_server():
    port = free_port()
    for _ in range(2):
        with socket.socket() as stranger, pytest.raises(OSError, match="in use"):
            stranger.bind(("127.0.0.1", port))
        with socket.create_server(("127.0.0.1", port)):
            pass
