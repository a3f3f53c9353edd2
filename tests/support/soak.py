"""Kill the node at random moments under load, then account for every acknowledged object.

The long run: python -m tests.support.soak 100
"""

import random
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from pydicom import dcmread

from tests.support import objects
from tests.support.node import Node, parse, wait_for
from tests.support.reports import observations


def send_until(node, stop, acknowledged):
    """Like a modality: an object that was not acknowledged is sent again. Each study is one object."""
    for number in count(1):
        dataset = objects.still(StudyInstanceUID=f"1.2.{number}", PatientID=f"P{number}")
        while True:
            with suppress(OSError, RuntimeError):
                if node.push(dataset) == [0]:
                    break
            time.sleep(0.05)
        acknowledged[dataset.StudyInstanceUID] = dataset
        # A few studies are always waiting, and never so many that a slow machine takes minutes over them.
        wait_for(lambda number=number: number < len(node.ehr.messages) + 4 or stop.is_set(), 600)
        if stop.wait(0.6):
            return


def soak(node, kills, seed=0):
    chance, stop, acknowledged = random.Random(seed), threading.Event(), {}
    node.configure(studies={"quiet_seconds": 0.1})
    sender = threading.Thread(target=send_until, args=(node, stop, acknowledged), daemon=True)
    sender.start()
    for _ in range(kills):
        # Some kills fall in the start-up and its recovery, most in the thick of the work.
        if chance.random() < 0.2:
            node.launch()
        else:
            done = len(node.ehr.messages)
            node.start()
            wait_for(lambda done=done: len(node.ehr.messages) > done)
        time.sleep(chance.uniform(0, 1.5))
        node.kill()
    node.start()
    stop.set()
    sender.join()
    wait_for(lambda: all(standing.state == "delivered" for standing in node.standings().values()), 600)
    reports, messages = defaultdict(list), defaultdict(list)
    for report in node.pacs.reports:
        reports[report.StudyInstanceUID].append(report)
    for message in node.ehr.messages:
        messages[str(observations(parse(message), "113014")[0][5])].append(message)
    stored = {dataset.SOPInstanceUID: dataset.PixelData for dataset in map(dcmread, node.stored_files())}
    for study, dataset in acknowledged.items():
        assert stored[dataset.SOPInstanceUID] == dataset.PixelData
        assert len(set(messages[study])) == 1
        assert all(report == reports[study][0] for report in reports[study])
        assert reports[study][0].PatientID == parse(messages[study][0])["PID.F3"] == dataset.PatientID
    return len(acknowledged), len(node.pacs.reports) + len(node.ehr.messages) - 2 * len(acknowledged)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        node = Node(Path(folder))
        try:
            studies, repeats = soak(node, kills := int(sys.argv[1]))
        finally:
            node.close()
    print(f"{kills} kills, {studies} studies: none lost, none doubled, {repeats} identical resends")
