"""Turn the state of the tables into jobs. As this never stops, a crash between any two writes loses nothing.

Every worker runs one. They agree because a job's id follows from its row.
"""

import threading
import time
from collections.abc import Callable

from sqlalchemy import select
from sqlalchemy.orm import Session

from dicom_node.admin.retention import apply_retention
from dicom_node.config.settings import Config
from dicom_node.delivery.courier import Courier
from dicom_node.delivery.queue import next_delivery
from dicom_node.intake.spool import studies_in_transfer
from dicom_node.jobs.durable import Durable, Job
from dicom_node.jobs.heartbeat import Pulse
from dicom_node.jobs.results import Results
from dicom_node.jobs.worker import Worker
from dicom_node.logs import log, where_it_failed
from dicom_node.store.database import Store
from dicom_node.store.tables import Result, ResultState, Study
from dicom_node.store.versions import new_version

_TICK_SECONDS = 0.25
_TIDY_SECONDS = 60


class Scheduler:
    def __init__(self, config: Config, store: Store, worker: Worker) -> None:
        self._config, self._store, self._pulse = config, store, Pulse(store)
        self._wake, self._stopping = threading.Event(), threading.Event()
        results, courier = Results(config, store, worker), Courier(config, store)
        self._fail: dict[str, Callable[[int, int, str], None]] = {"analysis": results.fail, "delivery": courier.fail}
        self._pulse.beat()
        self._durable = Durable(
            store.workflows_url,
            self._pulse.name,
            {"analysis": [results.analyze, results.report], "delivery": [courier.deliver]},
            ["analysis", *(f"to {peer.name}" for peer in config.destinations)],
            on_finish=self._wake.set,
        )
        for loop in (self._schedule, self._tidy):
            threading.Thread(target=loop, daemon=True).start()

    def stop(self) -> None:
        """Take on nothing new. The heartbeat goes on, so that no other worker takes over what is under way."""
        self._stopping.set()
        self._durable.stop(self._config.studies.drain_seconds)

    def is_busy(self) -> bool:
        return self._durable.is_busy()

    def _schedule(self) -> None:
        while True:
            self._wake.clear()
            try:
                self._pulse.beat()
                if not self._stopping.is_set():
                    self._close_quiet_studies()
                    for job in self._due_jobs():
                        self._pursue(job)
            except Exception as error:  # A full disk or a lost database must not end the loop.
                log.error("Scheduling failed, and will be tried again: %s", where_it_failed(error))
                time.sleep(2)
            self._wake.wait(_TICK_SECONDS)

    def _pursue(self, job: Job) -> None:
        runner = self._durable.ensure(job)
        if runner is None:
            # Does nothing if the job has just recorded its own outcome.
            self._fail[job.workflow](job.row, job.attempt, "the attempt ended without an outcome")
        elif runner == self._pulse.name and self._durable.has_lost(job):
            self._fail[job.workflow](job.row, job.attempt, "the end of the attempt could not be recorded")
            self._durable.cancel(job)
        elif runner and self._pulse.has_stopped(runner):
            self._fail[job.workflow](job.row, job.attempt, "its worker stopped answering")
            self._durable.cancel(job)

    def _close_quiet_studies(self) -> None:
        quiet = select(Study).where(
            Study.is_open, Study.last_received_at < time.time() - self._config.studies.quiet_seconds
        )
        with self._store.reading() as session:
            if session.scalar(quiet.limit(1)) is None:
                return
        with self._store.writing() as session:
            studies = session.scalars(quiet.order_by(Study.last_received_at)).all()
            arriving = studies_in_transfer(self._store.folder, self._config.dicom.timeout_seconds)
            for study in studies:
                if not arriving & {study.uid, study.source_uid, ""}:
                    log.info("Study %d: closed, version %d is queued", study.id, new_version(study).version)
                    session.flush()

    def _due_jobs(self) -> list[Job]:
        due = select(Result.id, Result.attempts, Result.start_by).where(
            Result.state == ResultState.QUEUED, Result.due_at <= time.time()
        )
        with self._store.reading() as session:
            jobs = [job for peer in self._config.destinations if (job := _delivery_job(session, peer.name))]
            jobs += [Job("analysis", "analysis", *row) for row in session.execute(due.order_by(Result.start_by))]
        waiting = self._durable.waiting() if jobs else set()
        return [job for job in jobs if job.id not in waiting]

    def _tidy(self) -> None:
        while not self._stopping.is_set():
            try:
                apply_retention(self._store, self._config.storage)
                self._durable.forget_finished()
            except Exception as error:
                log.error("Retention failed, and will be tried again: %s", where_it_failed(error))
            self._stopping.wait(_TIDY_SECONDS)


def _delivery_job(session: Session, destination: str) -> Job | None:
    delivery = next_delivery(session, destination)
    return Job("delivery", f"to {destination}", delivery.id, delivery.attempts) if delivery else None
