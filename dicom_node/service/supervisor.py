"""Start a node's roles, each in a process of its own, and stop them cleanly.

The first role runs in this process. So a slow analysis or page never shares an interpreter with the receiver.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import NoReturn

from analyzers.errors import EndonodeError
from dicom_node.config.settings import Config
from dicom_node.errors import ConfigError
from dicom_node.jobs.processes import exit_with_parent
from dicom_node.logs import configure_logging, log
from dicom_node.service.roles import Role, Running, start_role
from dicom_node.store.database import Store

_RESTART_SECONDS = 5


class _Child:
    def __init__(self, config: Config, role: Role) -> None:
        self.config, self.role, self.started = config, role, time.monotonic()
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe(duplex=False)
        self.process = context.Process(target=_run_child, args=(config, role, theirs))
        self.process.start()
        theirs.close()

    def wait_until_ready(self) -> None:
        try:
            fault = self._pipe.recv()
        except EOFError:
            fault = f"the {self.role} crashed as it started"
        if fault:
            raise ConfigError(fault)


def serve(config: Config, roles: Sequence[Role]) -> NoReturn:
    configure_logging()
    store, stopping = Store.of(config), _stop_signal()
    children = [_Child(config, role) for role in roles[1:]]

    def wait_for_children() -> None:
        for child in children:
            child.wait_until_ready()

    try:
        running = start_role(roles[0], config, store, wait_for_children)
    except BaseException:
        for child in children:
            child.process.kill()
        raise
    log.info("Listening as %s", running.description)
    while not stopping.wait(0.25):
        running.tend()
        children = [_revived(child) for child in children]
    log.info("Stopping: transfers and jobs under way have %g seconds to finish", config.studies.drain_seconds)
    for child in children:
        child.process.terminate()
    _drain(running, config)
    for child in children:
        child.process.join(config.studies.drain_seconds + 5)
    log.info("Stopped")
    # Threads still at work cannot be cancelled. Their jobs resume at the next start, as after any crash.
    os._exit(0)


def _revived(child: _Child) -> _Child:
    if child.process.is_alive() or time.monotonic() - child.started < _RESTART_SECONDS:
        return child
    log.error("The %s ended with status %s, and is started again", child.role, child.process.exitcode)
    return _Child(child.config, child.role)


def _run_child(config: Config, role: Role, parent: Connection) -> NoReturn:
    exit_with_parent()
    configure_logging()
    stopping = _stop_signal()
    try:
        running = start_role(role, config, Store.of(config), lambda: None)
    except EndonodeError as error:
        log.error("The %s cannot start: %s", role, error)
        parent.send(str(error))
        os._exit(1)
    log.info("Started %s, pid %d", running.description, os.getpid())
    parent.send("")
    stopping.wait()
    _drain(running, config)
    os._exit(0)


def _stop_signal() -> threading.Event:
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    return stopping


def _drain(running: Running, config: Config) -> None:
    deadline = time.monotonic() + config.studies.drain_seconds
    running.stop()
    while running.is_busy() and time.monotonic() < deadline:
        time.sleep(0.05)
