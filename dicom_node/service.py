"""Start the node, and stop it cleanly."""

import os
import signal
import threading
import time
from typing import NoReturn

from filelock import FileLock, Timeout

from analyzers.models.pretrained import encoder_weights
from dicom_node.config import Config
from dicom_node.errors import ConfigError
from dicom_node.logs import configure_logging, log
from dicom_node.monitoring import listen, serve_monitoring
from dicom_node.receiver import Receiver
from dicom_node.scheduler import Scheduler
from dicom_node.store.database import Store
from dicom_node.tls import client_context
from dicom_node.worker import Worker


def serve(config: Config) -> NoReturn:
    configure_logging()
    store = Store(config.data_dir)
    lock = FileLock(store.folder.lock, mode=0o600)
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise ConfigError(f"another node is already running on {config.data_dir}") from error
    # All that can be wrong is found before the first object is acknowledged.
    config.models.load()
    encoder_weights()
    for peer in config.destinations:
        if peer.tls:
            client_context(peer.tls)
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    http = listen(config.console) if config.console else None
    receiver = Receiver(config, store)
    worker = Worker(config.models, config.studies.stall_seconds)
    try:
        scheduler = Scheduler(config, store, receiver.spool, worker)
    except BaseException:
        worker.stop()
        raise
    if http:
        serve_monitoring(http, config, store, lambda: scheduler.last_tick)
    log.info("Listening as %s on %s:%d", config.dicom.ae_title, config.dicom.host, config.dicom.port)
    stopping.wait()
    _drain(receiver, scheduler, config.studies.drain_seconds)


def _drain(receiver: Receiver, scheduler: Scheduler, seconds: float) -> NoReturn:
    deadline = time.monotonic() + seconds
    scheduler.stop()
    receiver.stop_listening()
    log.info("Stopping: transfers and jobs under way have %g seconds to finish", seconds)
    while (receiver.is_busy() or scheduler.is_busy()) and time.monotonic() < deadline:
        time.sleep(0.05)
    log.info("Stopped")
    # Threads still at work cannot be cancelled. Their jobs resume at the next start, as after any crash.
    os._exit(0)
