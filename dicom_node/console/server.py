"""Serve the console over HTTP or HTTPS."""

import socket
import ssl
import tempfile
import threading

import uvicorn

from dicom_node.config.settings import Config, Console, is_loopback
from dicom_node.console.app import create_app
from dicom_node.errors import ConfigError
from dicom_node.logs import log
from dicom_node.store.database import Store
from dicom_node.store.folder import make_folder


class Server:
    def __init__(self, config: Config, console: Console, store: Store) -> None:
        tls, host = console.tls, f"[{console.host}]" if ":" in console.host else console.host
        self.url = f"{'https' if tls else 'http'}://{host}:{console.port}/"
        if not (is_private := bool(tls) or is_loopback(console.host)):
            log.warning("Without console.tls, %s serves only /health and /metrics", self.url)
        make_folder(store.folder.uploads)
        tempfile.tempdir = str(store.folder.uploads)  # An upload is a patient's data, and may be larger than /tmp.
        settings = uvicorn.Config(
            create_app(config, console, store, with_pages=is_private),
            log_config=None,
            access_log=False,
            lifespan="off",
            server_header=False,
            ssl_certfile=tls.certificate if tls else None,
            ssl_keyfile=tls.key if tls else None,
            ssl_ca_certs=str(tls.client_ca) if tls and tls.client_ca else None,
            ssl_cert_reqs=ssl.CERT_REQUIRED if tls and tls.client_ca else ssl.CERT_NONE,
        )
        try:
            settings.load()
        except OSError as error:
            raise ConfigError(f"console.tls: cannot load its certificate, key or client_ca: {error}") from error
        try:
            family = socket.AF_INET6 if ":" in console.host else socket.AF_INET
            listener = socket.create_server((console.host, console.port), family=family)
        except OSError as error:
            raise ConfigError(f"cannot listen for HTTP on {host}:{console.port}: {error.strerror}") from error
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._server = uvicorn.Server(settings)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._server.should_exit = True

    def is_busy(self) -> bool:
        return self._thread.is_alive()
