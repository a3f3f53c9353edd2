"""Turn the state of the tables into jobs. As this never stops, a crash between any two writes loses nothing."""

import threading
import time
from collections.abc import Callable

from sqlalchemy import select

from dicom_node.config import Config
from dicom_node.delivery.courier import Courier
from dicom_node.durable import Durable, Job
from dicom_node.logs import log, where_it_failed
from dicom_node.results import Results
from dicom_node.retention import apply_retention
from dicom_node.spool import Spool
from dicom_node.store.database import Store
from dicom_node.store.tables import Delivery, DeliveryState, Result, ResultState, Study
from dicom_node.store.versions import new_version
from dicom_node.worker import Worker

_TICK_SECONDS = 0.25
_TIDY_SECONDS = 60


class Scheduler:
    def __init__(self, config: Config, store: Store, spool: Spool, worker: Worker) -> None:
        self._config, self._store, self._spool = config, store, spool
        self._wake, self._stopping = threading.Event(), threading.Event()
        results, courier = Results(config, store, worker), Courier(config, store)
        self._fail: dict[str, Callable[[int, int, str], None]] = {"analysis": results.fail, "delivery": courier.fail}
        self._durable = Durable(
            store.folder.workflows,
            {"analysis": [results.analyze, results.report], "delivery": [courier.deliver]},
            ["analysis", *(f"to {peer.name}" for peer in config.destinations)],
            on_finish=self._wake.set,
        )
        self.last_tick = time.monotonic()
        for loop in (self._schedule, self._tidy):
            threading.Thread(target=loop, daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def is_busy(self) -> bool:
        return self._durable.is_busy()

    def _schedule(self) -> None:
        while not self._stopping.is_set():
            self._wake.clear()
            try:
                self._spool.sweep()
                self._close_quiet_studies()
                for job in self._due_jobs():
                    if not self._durable.ensure(job):
                        # Does nothing if the job has just recorded its own outcome.
                        self._fail[job.workflow](job.row, job.attempt, "the attempt ended without an outcome")
                self.last_tick = time.monotonic()
            except Exception as error:  # A full disk must not end the loop.
                log.error("Scheduling failed, and will be tried again: %s", where_it_failed(error))
                self._stopping.wait(2)
            self._wake.wait(_TICK_SECONDS)

    def _close_quiet_studies(self) -> None:
        quiet = select(Study).where(
            Study.is_open, Study.last_received_at < time.time() - self._config.studies.quiet_seconds
        )
        with self._store.reading() as session:
            if session.scalar(quiet.limit(1)) is None:
                return
        with self._store.writing() as session:
            for study in session.scalars(quiet.order_by(Study.last_received_at)).all():
                if not self._spool.may_hold(study.uid):
                    log.info("Study %d: closed, version %d is queued", study.id, new_version(study).version)
                    session.flush()

    def _due_jobs(self) -> list[Job]:
        now, jobs = time.time(), []
        with self._store.reading() as session:
            queued = select(Result).where(Result.state == ResultState.QUEUED, Result.due_at <= now)
            if result := session.scalar(queued.order_by(Result.id).limit(1)):
                jobs.append(Job("analysis", "analysis", result.id, result.attempts))
            for peer in self._config.destinations:
                # Only the oldest may go, so that a destination gets results in order.
                pending = select(Delivery).where(
                    Delivery.state == DeliveryState.PENDING, Delivery.destination == peer.name
                )
                delivery = session.scalar(pending.order_by(Delivery.id).limit(1))
                if delivery and delivery.due_at <= now:
                    jobs.append(Job("delivery", f"to {peer.name}", delivery.id, delivery.attempts))
        return jobs

    def _tidy(self) -> None:
        while not self._stopping.is_set():
            try:
                apply_retention(self._store, self._config.storage)
                self._durable.forget_finished()
            except Exception as error:
                log.error("Retention failed, and will be tried again: %s", where_it_failed(error))
            self._stopping.wait(_TIDY_SECONDS)
