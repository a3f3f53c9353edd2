"""A PACS and an EHR that listen on loopback and keep what they get."""

import socket
import socketserver
import ssl
import threading
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from pydicom import Dataset
from pydicom.uid import ComprehensiveSRStorage
from pynetdicom import AE, evt
from pynetdicom.events import Event

from dicom_node.net.dicom_socket import VERIFICATION
from dicom_node.net.mllp import FramingError, framed, unframed
from reporting.kinds import SOP_CLASSES

LOOPBACK = "127.0.0.1"
_reservations: deque[socket.socket] = deque()
_MOST_RESERVED = 500


def free_port() -> int:
    """A port that stays reserved for a server of ours, so that nothing can take it before that starts.

    Linux hands out no port to which a socket is bound, but a server with SO_REUSEADDR may share it.
    """
    _reservations.append(reservation := socket.socket())
    reservation.bind((LOOPBACK, 0))
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    if len(_reservations) > _MOST_RESERVED:
        _reservations.popleft().close()
    return int(reservation.getsockname()[1])


class LoopbackPacs:
    def __init__(self, port: int = 0, tls: ssl.SSLContext | None = None) -> None:
        self.reports: list[Dataset] = []
        self.companions: list[Dataset] = []
        self._entity = AE("PACS")
        for sop_class in (*SOP_CLASSES.values(), VERIFICATION):
            self._entity.add_supported_context(sop_class)
        handlers = [(evt.EVT_C_STORE, self._on_store)]
        server = self._entity.start_server(
            (LOOPBACK, port or free_port()), block=False, ssl_context=tls, evt_handlers=list(handlers)
        )
        assert server is not None
        self.port: int = server.server_address[1]

    def answer(self, report: Dataset) -> int:
        self.reports.append(report)
        return 0x0000

    def close(self) -> None:
        self._entity.shutdown()

    def _on_store(self, event: Event) -> int:
        report = event.dataset
        report.file_meta = event.file_meta
        if report.SOPClassUID == ComprehensiveSRStorage:
            return self.answer(report)
        self.companions.append(report)
        return 0x0000


class LoopbackEhr(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True

    def __init__(self, port: int = 0, tls: ssl.SSLContext | None = None) -> None:
        super().__init__((LOOPBACK, port or free_port()), socketserver.BaseRequestHandler)
        self.messages: list[bytes] = []
        self.port: int = self.socket.getsockname()[1]
        self._tls = tls
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def answer(self, message: bytes) -> Iterable[bytes]:
        self.messages.append(message)
        return [framed(acknowledgement(message.split(b"|")[9]))]

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def finish_request(self, request: socket.socket | tuple[bytes, socket.socket], client_address: object) -> None:
        assert isinstance(request, socket.socket)
        with (
            suppress(OSError, FramingError),
            self._tls.wrap_socket(request, True) if self._tls else request as connection,
        ):
            for message in unframed(iter(partial(connection.recv, 65536), b"")):
                for chunk in self.answer(message):
                    connection.sendall(chunk)


def acknowledgement(control_id: bytes, code: bytes = b"AA") -> bytes:
    return b"MSH|^~\\&|EHR||ENDONODE||20000101||ACK^R01^ACK|1|P|2.5.1\rMSA|%s|%s\r" % (code, control_id)
