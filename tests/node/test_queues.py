"""Nothing that one study or one outage does to a queue outlasts it."""

import json
import os
import signal
import sqlite3
import subprocess
from contextlib import closing, suppress

import pytest
from pydicom import uid
from sqlalchemy import select

from dicom_node.store.tables import Result
from tests.support import objects
from tests.support.console import Client, with_console
from tests.support.node import wait_for
from tests.support.postgres import on_both_databases
from tests.support.requirements import missing


def push(node, patient):
    study = uid.generate_uid()
    assert node.push(objects.still(StudyInstanceUID=study, PatientID=patient)) == [0]
    return study


def needing_attention(node):
    return {row["study_instance_uid"] for row in json.loads(node.succeeds("status", "--attention", "--json"))}


def health(node):
    answer = Client(node.console_port).get("/health")
    return answer.status, [name for name, passed in json.loads(answer.text)["checks"].items() if not passed]


@pytest.mark.parametrize(("status", "state"), [(0xA778, "parked"), (0xC000, "parked"), (0xA700, "delivering")])
def test_a_study_that_the_pacs_always_refuses_steps_aside_and_asks_for_attention(warm_node, status, state):
    node, refused = warm_node, uid.generate_uid()
    node.pacs.always[refused] = status
    node.push(objects.still(StudyInstanceUID=refused, PatientID=f"P{status}"))
    wait_for(lambda: node.reports_of(refused))
    for study in (push(node, f"P{status}"), push(node, "ANOTHER")):
        node.reaches("delivered", study)
    node.reaches(state, refused, f"0x{status:04X}")
    assert needing_attention(node) == {refused}
    del node.pacs.always[refused]
    if state == "parked":
        assert "queued again for pacs" in node.succeeds("retry", "--all")
    node.reaches("delivered", refused)
    assert needing_attention(node) == set()


@pytest.mark.parametrize("status", [0x0001, 0x0107, 0x0116, 0xB000])
def test_a_warning_is_a_success(warm_node, status):
    warm_node.pacs.script = [status]
    warm_node.reaches("delivered", study := push(warm_node, "WARNED"))
    assert len(warm_node.reports_of(study)) == 1


@pytest.mark.parametrize(("code", "status"), [(b"AR", 0x0110), (b"CE", 0xC211)])
def test_an_outage_clears_with_no_command_and_keeps_each_patients_order(warm_node, code, status):
    node = warm_node
    node.ehr.code_for, node.pacs.script = lambda message: code, [status] * 10_000
    first, second, other = push(node, "TWICE"), push(node, "TWICE"), push(node, "ONCE")
    wait_for(lambda: min(len(sent(one)) for sent in (node.messages_of, node.reports_of) for one in (first, other)) > 7)
    assert {node.statuses()[study].state for study in (first, second, other)} == {"delivering"}
    assert node.messages_of(second) == node.reports_of(second) == []
    node.ehr.code_for, node.pacs.script = lambda message: b"AA", []
    for study in (first, second, other):
        node.reaches("delivered", study)
    in_order = [report.StudyInstanceUID for report in node.pacs.reports if report.PatientID == "TWICE"]
    assert in_order[-2:] == [first, second]


def test_retry_all_releases_everything_that_is_parked(warm_node):
    node = warm_node
    node.ehr.code_for = lambda message: b"CR"
    studies = [push(node, patient) for patient in ("ONE", "TWO")]
    for study in studies:
        node.reaches("parked", study, "ACK CR")
    node.ehr.code_for = lambda message: b"AA"
    assert "or give --all" in node.refuses("retry")
    assert node.succeeds("retry", "--all").count("queued again") == 2
    for study in studies:
        node.reaches("delivered", study)
    assert "Nothing is parked" in node.succeeds("retry", "--all")


@pytest.fixture
def small_disk(node):
    """The node's data folder, as a file system of 40 MB."""
    node.data.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=40m,mode=700", "tmpfs", node.data]
    if subprocess.run(mount, capture_output=True).returncode:
        missing("mounting a small file system needs root")
    yield node.data
    node.kill()
    subprocess.run(["umount", "--lazy", node.data], check=True)


def attempts(node):
    with node.store.reading() as session:
        return session.scalar(select(Result.attempts).order_by(Result.id.desc()))


@on_both_databases
def test_a_disk_that_fills_during_an_analysis_stalls_nothing_once_it_is_freed(node, small_disk):
    with_console(node, storage={"reserve_gb": 0}).reaches("delivered", push(node, "BEFORE"))
    os.kill(node.worker_pid, signal.SIGSTOP)
    caught = push(node, "CAUGHT")
    wait_for(lambda: node.log.count("analyzing version") == 2)
    with suppress(OSError), (small_disk / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))
    assert health(node)[0] == 503
    if not node.database_url:  # SQLite has room until it has used up its write-ahead log.
        use_up_logs(small_disk)
    os.kill(node.worker_pid, signal.SIGCONT)
    wait_for(lambda: attempts(node) > 0 if node.database_url else "The step analyze failed" in node.log)
    (small_disk / "filler").unlink()
    for study in (caught, push(node, "AFTER")):
        node.reaches("delivered", study)
    assert health(node) == (200, [])


def use_up_logs(folder):
    for name in ("endonode.sqlite", "workflows.sqlite"):
        with (
            closing(sqlite3.connect(folder / name, isolation_level=None)) as database,
            suppress(sqlite3.OperationalError),
        ):
            for number in range(10**6):
                database.execute(f"PRAGMA user_version = {number}")


def test_health_tells_of_an_attempt_without_progress_and_a_large_request_cannot_hang_it(node):
    with_console(node, studies={"stall_seconds": 4}).reaches("delivered", push(node, "BEFORE"))
    os.kill(node.worker_pid, signal.SIGSTOP)
    worker = int(node.log.split("Started a worker, pid ")[1].split()[0])
    dataset = objects.still()
    dataset.add_new(0x00091001, "OB", bytes(2_000_000))  # More than the pipe to the analysis process holds.
    node.push(dataset)
    wait_for(lambda: node.log.count("analyzing version") == 2)
    os.kill(worker, signal.SIGSTOP)
    try:
        wait_for(lambda: health(node) == (503, ["jobs"]))
    finally:
        os.kill(worker, signal.SIGCONT)
    node.reaches("delivered")
    assert health(node) == (200, [])
    assert "made no progress for 4 seconds" in node.log
