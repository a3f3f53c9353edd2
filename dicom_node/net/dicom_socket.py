"""What associations share, in either direction."""

import socket

from pydicom.uid import UID
from pynetdicom import _config
from pynetdicom.events import Event

VERIFICATION = UID("1.2.840.10008.1.1")
MAX_PDU = 1024 * 1024
_LONGEST_READ = 16 * MAX_PDU


def allow_long_uids() -> None:
    """Lift pynetdicom's limit on UIDs.

    pynetdicom drops the connection, with no status, at a UID of more than 64 characters.
    """
    _config.VALIDATORS["UI"] = lambda value: (bool(value), "must not be empty")


def harden_socket(event: Event) -> None:
    """A handler for EVT_CONN_OPEN."""
    wrapper = event.assoc.dul.socket
    if wrapper is None or (connection := wrapper.socket) is None:
        return
    # Left without a timeout, a peer that stalls inside a PDU holds its thread for ever.
    connection.settimeout(event.assoc.network_timeout)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def receive(count: int) -> bytearray:
        # pynetdicom believes any announced length, and reads it 4 kB at a time.
        if count > _LONGEST_READ:
            raise ConnectionError("the peer announced a PDU far past the agreed size")
        data, filled = bytearray(count), 0
        with memoryview(data) as view:
            while filled < count and (received := connection.recv_into(view[filled:])):
                filled += received
        return data if filled == count else data[:filled]

    setattr(wrapper, "recv", receive)  # noqa: B010
