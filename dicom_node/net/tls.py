"""TLS contexts from the config."""

import socket
import ssl
from typing import Any

from dicom_node.config.settings import ClientTls, ServerTls
from dicom_node.errors import ConfigError


class _LazyHandshake(ssl.SSLContext):
    """A context that puts off the handshake.

    pynetdicom wraps sockets in the thread that accepts them, where one silent client would block all others.
    """

    def wrap_socket(self, sock: socket.socket, *args: Any, **options: Any) -> ssl.SSLSocket:
        return super().wrap_socket(sock, server_side=True, do_handshake_on_connect=False)


def server_context(settings: ServerTls) -> ssl.SSLContext:
    context = _LazyHandshake(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(settings.certificate, settings.key)
        if settings.client_ca:
            context.load_verify_locations(settings.client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
    except OSError as error:
        raise ConfigError(f"dicom.tls: cannot load its certificate, key or client_ca: {error}") from error
    return context


def client_context(settings: ClientTls) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca)
        if settings.certificate:
            context.load_cert_chain(settings.certificate, settings.key)
    except OSError as error:
        raise ConfigError(f"a destination's tls: cannot load its ca, certificate or key: {error}") from error
    return context
