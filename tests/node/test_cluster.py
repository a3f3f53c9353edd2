import os
import signal
import threading
import time
from contextlib import closing

import pytest
from pydicom import uid
from pynetdicom import build_context

from dicom_node.errors import ConfigError
from dicom_node.store.database import Store
from tests.support import objects
from tests.support.cluster import Cluster, signal_all
from tests.support.node import parse, stall_after, wait_for
from tests.support.postgres import Postgres


@pytest.fixture
def postgres():
    """One of its own, as a test crashes it."""
    with Postgres() as server:
        yield server


@pytest.fixture
def database_url(postgres):
    return postgres.new_database()


@pytest.fixture
def cluster(node):
    with closing(Cluster(node)) as cluster:
        yield cluster


def test_objects_that_arrive_at_two_receivers_give_one_result(cluster, node):
    near, far, _, _ = (cluster.start(role) for role in ("receiver", "receiver", "worker", "worker"))
    slow, statuses = objects.large_still(), []
    with far.association([build_context(slow.SOPClassUID, uid.ExplicitVRLittleEndian)]) as association:
        resume = stall_after(association, 2)
        sender = threading.Thread(target=lambda: statuses.append(association.send_c_store(slow).Status))
        sender.start()
        wait_for(lambda: any(node.data.glob("incoming/*")))
        near.push(objects.still(), objects.still(StudyInstanceUID="1.2.4", PatientID="OTHER", AccessionNumber="A\0B"))
        node.reaches("delivered", "1.2.4")
        assert node.statuses()["1.2.3"].state == "receiving"
        resume.set()
        sender.join()
    node.reaches("delivered")
    assert (statuses, len(node.stored_files())) == ([0], 3)
    assert [report.StudyInstanceUID for report in node.pacs.reports] == ["1.2.4", "1.2.3"]
    assert len(node.ehr.messages) == 2


def test_a_killed_and_a_paused_worker_are_taken_over_and_the_paused_one_wakes_to_no_effect(cluster, node):
    receiver, lost = cluster.start("receiver"), []
    for study in ("1.2.3", "1.2.4"):
        lost.append(worker := cluster.start("worker"))
        os.kill(worker.worker_pid, signal.SIGSTOP)
        receiver.push(objects.still(StudyInstanceUID=study))
        node.reaches("analyzing", study)
    wait_for(lambda: running_jobs(node) == 2)
    cluster.start("worker")
    signal_all(lost[0], signal.SIGKILL)
    signal_all(lost[1], signal.SIGSTOP)
    start = time.monotonic()
    wait_for(lambda: len(node.ehr.messages) == len(node.pacs.reports) == 2)
    assert time.monotonic() - start < 60
    node.reaches("delivered", "1.2.4")
    sent = {path: path.read_bytes() for path in node.data.glob("results/*/*/*.*")}

    signal_all(lost[1], signal.SIGCONT)
    wait_for(
        lambda: (
            "Started the analysis process" in lost[1].log.partition("Listening")[2]
            or len(list(node.data.glob("results/2/*/findings.json"))) == 2
        )
    )
    lost[1].process.terminate()
    assert lost[1].process.wait(60) == 0
    assert (len(node.ehr.messages), len(node.pacs.reports)) == (2, 2)
    assert {path: path.read_bytes() for path in sent} == sent


def running_jobs(node):
    with node.store.engine.connect() as connection:
        return connection.exec_driver_sql("SELECT count(*) FROM dbos.workflow_status WHERE status = 'PENDING'").scalar()


def test_a_worker_that_is_paused_while_sending_repeats_nothing_but_the_same_message(cluster, node):
    receiver, first = cluster.start("receiver"), cluster.start("worker")
    node.ehr.script = [lambda _: signal_all(first, signal.SIGSTOP) or []]
    receiver.push(objects.still())
    wait_for(lambda: node.ehr.messages)
    cluster.start("worker")
    node.reaches("delivered")
    signal_all(first, signal.SIGCONT)
    first.process.terminate()
    assert first.process.wait(60) == 0
    assert node.ehr.messages == [node.ehr.messages[0]] * 2
    assert len({report.SOPInstanceUID for report in node.pacs.reports}) == 1
    assert node.statuses()["1.2.3"].state == "delivered"


def test_a_database_restart_loses_nothing_and_meanwhile_objects_are_refused(cluster, node, postgres):
    receiver, worker = cluster.start("receiver"), cluster.start("worker")
    os.kill(worker.worker_pid, signal.SIGSTOP)
    assert receiver.push(objects.still()) == [0]
    wait_for(lambda: running_jobs(node) == 1)
    postgres.crash()
    os.kill(worker.worker_pid, signal.SIGCONT)
    second = objects.still(StudyInstanceUID="1.2.4")
    assert receiver.push(second) == [0xA700]
    wait_for(lambda: any(node.data.glob("results/1/*/findings.json")))
    postgres.start()
    assert receiver.push(second) == [0]
    node.reaches("delivered")
    node.reaches("delivered", "1.2.4")
    assert (len(node.ehr.messages), len(node.pacs.reports), len(node.stored_files())) == (2, 2, 2)
    assert "Zwetschke" not in receiver.log + worker.log


def test_a_short_study_overtakes_waiting_long_ones(cluster, node):
    receiver, worker = cluster.start("receiver"), cluster.start("worker")
    os.kill(worker.worker_pid, signal.SIGSTOP)
    stream = objects.encode([objects.drawn_colon()] * 5)
    large = stream + (40_000_008).to_bytes(4) + b"free" + bytes(40_000_000)
    for number in range(3):
        receiver.push(objects.video(large, 5, 480, 480, StudyInstanceUID=f"1.{number}", PatientID=f"LONG-{number}"))
        node.reaches("queued" if number else "analyzing", f"1.{number}")
    receiver.push(objects.still(PatientID="SHORT"))
    node.reaches("queued")
    os.kill(worker.worker_pid, signal.SIGCONT)
    wait_for(lambda: len(node.ehr.messages) == 4)
    assert [parse(message)["PID.F3"] for message in node.ehr.messages] == ["LONG-0", "SHORT", "LONG-1", "LONG-2"]


def test_a_database_serves_only_its_own_data_folder(node, postgres, tmp_path):
    (node.store.folder.root / "objects").mkdir()
    with pytest.raises(ConfigError, match="is the share mounted"):
        Store(tmp_path / "unmounted", node.database_url)
    with pytest.raises(ConfigError, match="not this database's data folder"):
        Store(node.data, postgres.new_database())
    with pytest.raises(ConfigError, match="has no database_url"):
        Store(node.data)
