import os
import signal
import threading
from pathlib import Path

import pytest
from pydicom import uid
from pynetdicom import build_context

from tests.support import objects
from tests.support.node import stall_after, wait_for
from tests.support.objects import large_still
from tests.support.postgres import on_both_databases
from tests.support.soak import soak


@on_both_databases
def test_kill_9_under_load_and_a_restore_lose_double_and_misfile_nothing(node):
    tally = soak(node, kills=4)
    assert (tally["studies"] >= 4, tally["reconciles"] >= 2, tally["restores"]) == (True, True, 1)


@on_both_databases
def test_a_kill_between_sending_and_recording_repeats_the_same_bytes(node):
    node.ehr.script = [lambda _: node.kill() or []]
    node.start().push(objects.still())
    wait_for(lambda: node.process.poll() is not None)
    node.start().reaches("delivered")
    assert node.ehr.messages == [node.ehr.messages[0]] * 2


@on_both_databases
def test_an_analysis_that_keeps_crashing_costs_its_study_only(node):
    os.kill(worker := node.start().worker_pid, signal.SIGSTOP)
    node.push(objects.still())
    for attempt, is_last in enumerate((False, False, True), start=1):
        wait_for(lambda attempt=attempt: node.log.count("analyzing version") == attempt)
        node.reaches("analyzing")
        os.kill(worker, signal.SIGKILL)
        worker = wait_for(lambda dead=worker: node.worker_pid != dead and node.worker_pid)
        if not is_last:
            os.kill(worker, signal.SIGSTOP)
            node.reaches("queued", saying="crashed")
    node.reaches("failed", saying="crashed")
    node.push(objects.still(StudyInstanceUID="1.2.4"))
    node.reaches("delivered", "1.2.4")
    node.command("retry", "1")
    node.reaches("delivered")


def test_a_hung_analysis_is_ended_and_tried_again(node):
    node.configure(studies={"stall_seconds": 3}).start().push(objects.still(StudyInstanceUID="1.2.4"))
    node.reaches("delivered", "1.2.4")
    os.kill(node.worker_pid, signal.SIGSTOP)
    node.push(objects.still())
    node.reaches("delivered")
    assert "made no progress for 3 seconds" in node.log


@on_both_databases
def test_sigterm_lets_a_transfer_finish_and_the_next_start_completes_the_study(node):
    dataset, statuses = large_still(), []
    with node.start().association([build_context(dataset.SOPClassUID, uid.ExplicitVRLittleEndian)]) as association:
        resume = stall_after(association, 2)
        sender = threading.Thread(target=lambda: statuses.append(association.send_c_store(dataset).Status))
        sender.start()
        wait_for(lambda: any(node.data.glob("incoming/*")))
        node.process.terminate()
        wait_for(lambda: "Stopping" in node.log)
        assert node.push(objects.still()) == [None]
        resume.set()
        sender.join()
    assert (statuses, node.process.wait(30)) == ([0], 0)
    node.start().reaches("delivered")


def test_a_stopping_node_finishes_its_analysis_and_begins_no_other(node):
    os.kill(worker := node.start().worker_pid, signal.SIGSTOP)
    node.push(objects.still())
    node.reaches("analyzing")
    node.push(objects.still(StudyInstanceUID="1.2.4"))
    wait_for(lambda: node.log.count("is queued") == 2)
    node.process.terminate()
    wait_for(lambda: "Stopping" in node.log)
    os.kill(worker, signal.SIGCONT)
    assert node.process.wait(60) == 0
    assert ("Study 1: version 1 is ready" in node.log, "Study 2: analyzing" in node.log) == (True, False)
    node.start().reaches("delivered", "1.2.4")


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="a process's state is read from /proc")
def test_the_analysis_process_dies_with_the_node(node):
    node.start().push(objects.still())
    node.reaches("delivered")
    state = Path(f"/proc/{node.worker_pid}/stat")
    node.kill()
    assert wait_for(lambda: not state.exists() or ") Z" in state.read_text(), 20)


def test_a_second_node_on_the_same_folder_is_refused(node):
    done = node.start().command("serve")
    assert (done.returncode, "another node is already running" in done.stderr) == (1, True)
    assert node.push(objects.still()) == [0]
