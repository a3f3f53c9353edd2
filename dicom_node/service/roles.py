"""The three parts of a node. Each imports only what it needs, which keeps the receiver small."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from dicom_node.errors import ConfigError

if TYPE_CHECKING:
    from dicom_node.config.settings import Config
    from dicom_node.store.database import Store


class Role(StrEnum):
    RECEIVER = "receiver"
    WORKER = "worker"
    CONSOLE = "console"


@dataclass(frozen=True)
class Running:
    description: str
    stop: Callable[[], None]
    is_busy: Callable[[], bool]
    tend: Callable[[], None] = lambda: None


_held: list[object] = []
"""The locks, which last as long as the process."""


def start_role(role: Role, config: "Config", store: "Store", wait_for_others: Callable[[], None]) -> Running:
    if not store.is_shared and role != Role.CONSOLE:
        _be_the_only(role, store)
    if role == Role.RECEIVER:
        from dicom_node.intake.receiver import Receiver

        wait_for_others()  # All that can be wrong is found before the first object is acknowledged.
        receiver, dicom = Receiver(config, store), config.dicom
        description = f"{dicom.ae_title} on {dicom.host}:{dicom.port}"
        return Running(description, receiver.stop_listening, receiver.is_busy, receiver.spool.sweep)
    wait_for_others()
    return _start_worker(config, store) if role == Role.WORKER else _start_console(config, store)


def _be_the_only(role: Role, store: "Store") -> None:
    from filelock import FileLock, Timeout

    lock = FileLock(store.folder.lock_of(role), mode=0o600)
    try:
        # A killed node's worker takes a moment to follow it.
        _held.append(lock.acquire(timeout=0 if role == Role.RECEIVER else 5))
    except Timeout as error:
        raise ConfigError(
            f"another node is already running on {store.folder.root}; a second {role} needs PostgreSQL"
        ) from error


def _start_worker(config: "Config", store: "Store") -> Running:
    from analyzers.models.pretrained import encoder_weights
    from dicom_node.admin.installed import models_of
    from dicom_node.jobs.worker import Worker
    from dicom_node.net.tls import client_context

    models = models_of(config)
    models.load()
    encoder_weights()
    for peer in config.destinations:
        if peer.tls:
            client_context(peer.tls)
    worker = Worker(models, config.studies.stall_seconds)
    try:
        from dicom_node.jobs.scheduler import Scheduler

        scheduler = Scheduler(config, store, worker)
    except BaseException:
        worker.stop()
        raise
    return Running("a worker", scheduler.stop, scheduler.is_busy)


def _start_console(config: "Config", store: "Store") -> Running:
    if config.console is None:
        raise ConfigError("the console needs a [console] section in the config")
    from dicom_node.console.server import Server

    server = Server(config, config.console, store)
    return Running(f"the console at {server.url}", server.stop, server.is_busy)
