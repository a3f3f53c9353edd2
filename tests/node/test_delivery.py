import threading
import time

from pynetdicom import AE

from dicom_node.demo.peers import acknowledgement
from dicom_node.net.mllp import framed
from tests.support import objects
from tests.support.node import ScriptedEhr, ScriptedPacs, parse, wait_for
from tests.support.reports import numbers, observations


def push_studies(node, count):
    studies = [f"1.2.{number}" for number in range(1, count + 1)]
    node.push(*(objects.still(StudyInstanceUID=study) for study in studies))
    return studies


def studies_in(messages):
    return [str(observations(parse(message), "113014")[0][5]) for message in messages]


def test_the_pacs_and_the_ehr_get_the_same_grade_and_status_says_so(running_node):
    node = running_node
    node.push(objects.still())
    node.reaches("delivered")
    (grade,) = numbers(node.pacs.reports[0], "MAYO")
    assert str(observations(parse(node.ehr.messages[0]), "MAYO")[1][5]) == str(int(grade))
    assert "delivered" in node.command("status").stdout
    assert "ACK AA" in node.command("status", "1.2.3").stdout


def test_a_dead_destination_delays_no_other_and_gets_everything_in_order_once_back(running_node):
    node = running_node
    node.ehr.close()
    studies = push_studies(node, 4)
    wait_for(lambda: node.log.count("to pacs: delivered") == 4)
    node.reaches("delivering", studies[0], saying="ehr: cannot reach")
    node.pacs.close()
    node.ehr = ScriptedEhr(node.ehr.port)
    node.push(objects.still(StudyInstanceUID="1.2.9"))
    wait_for(lambda: len(node.ehr.messages) == 5)
    assert studies_in(node.ehr.messages) == [*studies, "1.2.9"]
    node.reaches("delivering", "1.2.9", saying="pacs: no DICOM answer")
    node.pacs = ScriptedPacs(node.pacs.port)
    node.reaches("delivered", "1.2.9")


def test_a_silent_pacs_gets_the_same_report_again(node):
    answer_now = threading.Event()
    node.pacs.script = [lambda: answer_now.wait(30) and 0]
    node.configure(pacs={"timeout_seconds": 1}).start().push(objects.still())
    node.reaches("delivered")
    answer_now.set()
    first, *again = node.pacs.reports
    assert again
    assert all(report == first for report in again)


def test_an_ehr_that_answers_too_late_gets_identical_bytes_with_growing_pauses(node):
    arrivals = []
    node.ehr.script = [lambda _: arrivals.append(time.monotonic()) or []] * 3
    node.configure(ehr={"timeout_seconds": 0.2, "max_retry_seconds": 2}).start().push(objects.still())
    node.reaches("delivered")
    assert len(set(node.ehr.messages)) == 1
    assert len(node.ehr.messages) == 4
    assert arrivals[1] - arrivals[0] >= 1
    assert arrivals[2] - arrivals[1] >= 2


def test_passing_refusals_are_retried(running_node):
    node = running_node
    node.pacs.script = [0xA700] * 6 + [0xC211]
    node.ehr.script = [lambda control_id: [framed(acknowledgement(control_id, b"AR"))]] * 2
    node.push(objects.still())
    node.reaches("delivered")
    assert (len(node.pacs.reports), len(node.ehr.messages)) == (8, 3)


def test_a_rejection_parks_visibly_blocks_nothing_and_can_be_retried(running_node):
    node = running_node
    node.pacs.script = [0xA900]
    node.ehr.script = [lambda control_id: [framed(acknowledgement(control_id + b"|PID-4711 is unknown", b"AE"))]]
    first, second = push_studies(node, 2)
    node.reaches("delivered", second)
    assert node.reaches("parked", first).reason == "pacs: status 0xA900; ehr: ACK AE: PID-4711 is unknown"
    attention = node.command("status", "--attention").stdout
    assert (first in attention, second in attention) == (True, False)
    assert "4711" not in node.log
    assert node.command("retry", first).returncode == 0
    node.reaches("delivered", first)


def test_a_pacs_that_keeps_rejecting_the_association_parks(running_node):
    node = running_node
    node.pacs.close()
    strict = AE("OTHER")
    strict.add_supported_context("1.2.840.10008.1.1")
    strict.require_called_aet = True
    server = strict.start_server(("127.0.0.1", node.pacs.port), block=False)
    try:
        node.push(objects.still())
        node.reaches("parked", saying="Called AE title not recognised")
    finally:
        server.shutdown()


def test_a_name_that_the_ehr_cannot_take_parks_until_the_setting_is_mended(node):
    node.configure(ehr={"character_set": "latin-1"}).start()
    node.push(objects.still(SpecificCharacterSet=["", "ISO 2022 IR 87"], PatientName="=山田^太郎"))
    node.reaches("parked", saying="latin-1")
    assert node.ehr.messages == []
    node.kill()
    node.configure().start().command("retry", "1")
    node.reaches("delivered")
    assert str(parse(node.ehr.messages[0]).segment("PID")[5]) == "山田^太郎"
    assert node.pacs.reports[0].PatientName == "=山田^太郎"


def test_an_unsent_result_is_dropped_for_a_newer_one(running_node):
    node = running_node
    node.ehr.close()
    node.push(objects.still())
    node.reaches("delivering", saying="cannot reach")
    node.push(objects.still())
    wait_for(lambda: len(node.pacs.reports) == 2)
    node.ehr = ScriptedEhr(node.ehr.port)
    node.reaches("delivered")
    assert [b"Version 2" in message for message in node.ehr.messages] == [True]
