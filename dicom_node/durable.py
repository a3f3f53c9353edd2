"""All that the node asks of DBOS. A job carries only a row's id and an attempt number; the tables are the record."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID

from dicom_node.logs import log, where_it_failed

Step = Callable[[int, int], None]

_APPLICATION_VERSION = "1"
"""Set by hand: the default is a hash of the source, with which an upgrade would strand pending work."""
_FINISHED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


@dataclass(frozen=True)
class Job:
    workflow: str
    queue: str
    row: int
    attempt: int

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
        self._on_finish = on_finish
        self._running: set[threading.Thread] = set()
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
        for queue in queues:
            # One at a time keeps order, and a queue for each destination keeps a dead one from delaying the rest.
            DBOS.register_queue(queue, worker_concurrency=1, on_conflict="always_update")

    def ensure(self, job: Job) -> str | None:
        """Enqueue the job unless it is known. Returns its worker, "" while it waits, or None once it has ended."""
        if (known := DBOS.get_workflow_status(job.id)) is None:
            with SetWorkflowID(job.id):
                DBOS.enqueue_workflow(job.queue, self._workflows[job.workflow], job.row, job.attempt)
        elif known.status != "ENQUEUED":
            return known.executor_id if known.status == "PENDING" else None
        DBOS.wake_queue(job.queue)
        return ""

    def cancel(self, job: Job) -> None:
        DBOS.cancel_workflow(job.id)

    def is_busy(self) -> bool:
        return bool(self._running)

    def forget_finished(self) -> None:
        finished = DBOS.list_workflows(status=list(_FINISHED), limit=5000, load_input=False, load_output=False)
        DBOS.delete_workflows([workflow.workflow_id for workflow in finished])

    def _register(self, name: str, steps: Sequence[Step]) -> Step:
        checkpointed = [DBOS.step(name=f"{name}.{step.__name__}")(_without_message(step)) for step in steps]

        @DBOS.workflow(name=name, max_recovery_attempts=20)
        def workflow(row: int, attempt: int) -> None:
            self._running.add(threading.current_thread())
            try:
                for step in checkpointed:
                    step(row, attempt)
            finally:
                self._running.discard(threading.current_thread())
                self._on_finish()

        return workflow


def _without_message(step: Step) -> Step:
    """DBOS logs and stores an error's message, which may quote a patient's data."""

    def guarded(row: int, attempt: int) -> None:
        try:
            step(row, attempt)
        except Exception as error:
            log.error("The step %s failed: %s", step.__name__, where_it_failed(error))
            raise RuntimeError(type(error).__name__) from None

    return guarded
