"""All that the node asks of DBOS. A job carries only a row's id and an attempt number; the tables are the record."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from dbos import DBOS, DBOSPortableJSONSerializer, SetEnqueueOptions, SetWorkflowID

from dicom_node.logs import log, where_it_failed

Step = Callable[[int, int], None]

_APPLICATION_VERSION = "1"
"""DBOS's version of the workflows, set by hand: the default is a hash of the source, with which an upgrade would strand
pending work.
"""
_LOST_SECONDS = 10
"""The time after which a job is lost, far longer than DBOS takes to start a job that it has claimed, or to record the
end of one.
"""
_FIRST_PRIORITY_AT = 1_700_000_000
"""The time that priority 1 stands for, so that DBOS's 31 bits last until 2091."""
_FINISHED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


@dataclass(frozen=True)
class Job:
    workflow: str
    queue: str
    row: int
    attempt: int
    start_by: float = 0
    """Its place in the queue, as a time. Jobs of the same second keep the order in which they came."""

    @property
    def id(self) -> str:
        return f"{self.workflow}-{self.row}-{self.attempt}"


class Durable:
    def __init__(
        self,
        database_url: str,
        worker: str,
        workflows: dict[str, Sequence[Step]],
        queues: Iterable[str],
        on_finish: Callable[[], None],
    ) -> None:
        self._on_finish, self._queues = on_finish, set(queues)
        self._running: set[str | None] = set()
        self._missed_since: dict[str, float] = {}
        DBOS(
            config={
                "name": "endonode",
                "system_database_url": database_url,
                "executor_id": worker,
                "application_version": _APPLICATION_VERSION,
                "serializer": DBOSPortableJSONSerializer(),
                "log_level": "ERROR",
                "enable_otlp": False,
            }
        )
        self._workflows = {name: self._register(name, steps) for name, steps in workflows.items()}
        DBOS.launch()
        for queue in self._queues:
            # One at a time keeps order, and a queue for each destination keeps a dead one from delaying the rest.
            DBOS.register_queue(queue, worker_concurrency=1, on_conflict="always_update")

    def waiting(self) -> set[str]:
        """The ids of the jobs that no worker has claimed. One query spares a backlog a query for each."""
        enqueued = DBOS.list_workflows(status="ENQUEUED", load_input=False, load_output=False)
        for queue in {workflow.queue_name for workflow in enqueued} & self._queues:
            DBOS.wake_queue(str(queue))
        return {workflow.workflow_id for workflow in enqueued}

    def ensure(self, job: Job) -> str | None:
        """Enqueue the job unless it is known. Returns its worker, "" while it waits, or None once it has ended."""
        if (known := DBOS.get_workflow_status(job.id)) is None:
            priority = max(1, int(job.start_by - _FIRST_PRIORITY_AT))
            with SetWorkflowID(job.id), SetEnqueueOptions(priority=priority):
                DBOS.enqueue_workflow(job.queue, self._workflows[job.workflow], job.row, job.attempt)
        elif known.status != "ENQUEUED":
            return known.executor_id if known.status == "PENDING" else None
        DBOS.wake_queue(job.queue)
        return ""

    def has_lost(self, job: Job) -> bool:
        """Whether no thread runs a job that DBOS shows as this worker's, as after a write that a full disk refused."""
        now = time.monotonic()
        self._missed_since = {key: at for key, at in self._missed_since.items() if now - at < 6 * _LOST_SECONDS}
        if job.id in self._running:
            self._missed_since.pop(job.id, None)
            return False
        return now - self._missed_since.setdefault(job.id, now) > _LOST_SECONDS

    def cancel(self, job: Job) -> None:
        DBOS.cancel_workflow(job.id)

    def stop(self, seconds: float) -> None:
        """Claim no further job, and give those under way this long to finish."""
        timeout = {"workflow_completion_timeout_sec": math.ceil(seconds)}
        threading.Thread(target=DBOS.destroy, kwargs=timeout, daemon=True).start()

    def is_busy(self) -> bool:
        return bool(self._running)

    def forget_finished(self) -> None:
        finished = DBOS.list_workflows(status=list(_FINISHED), limit=5000, load_input=False, load_output=False)
        DBOS.delete_workflows([workflow.workflow_id for workflow in finished])

    def _register(self, name: str, steps: Sequence[Step]) -> Step:
        checkpointed = [DBOS.step(name=f"{name}.{step.__name__}")(_without_message(step)) for step in steps]

        @DBOS.workflow(name=name, max_recovery_attempts=20)
        def workflow(row: int, attempt: int) -> None:
            self._running.add(job_id := DBOS.workflow_id)
            try:
                for step in checkpointed:
                    step(row, attempt)
            finally:
                self._running.discard(job_id)
                self._on_finish()

        return workflow


def _without_message(step: Step) -> Step:
    """The step, with its errors reduced to their type.

    DBOS logs and stores an error's message, which may quote a patient's data.
    """

    def guarded(row: int, attempt: int) -> None:
        try:
            step(row, attempt)
        except Exception as error:
            log.error("The step %s failed: %s", step.__name__, where_it_failed(error))
            raise RuntimeError(type(error).__name__) from None

    return guarded
