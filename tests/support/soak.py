"""Kill and restore the node at random moments under load, then account for every object and every document.

Meanwhile the scope misfiles some studies, an operator mends them, and the PACS refuses some for a while or for good.
The long run: python -m tests.support.soak 100
"""

import random
import sys
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from pydicom import dcmread, uid

from tests.support import objects
from tests.support.node import Node, parse, wait_for
from tests.support.reports import observations, patient_in_picture, patient_on_page

OUT_OF_RESOURCES, REFUSED_FOR_GOOD = 0xA700, 0xA778
KILLS_FOR_A_RESTORE = 12


def as_sent(number):
    """Study n is patient Pn's. Some come under the ID and the order of patient Wn, and some with no ID."""
    patient = {2: f"W{number}", 4: ""}.get(number % 7, f"P{number}")
    identity = {"PatientID": patient, "AccessionNumber": patient and f"ORDER-{patient}"}
    return objects.still(StudyInstanceUID=f"1.2.{number}", **identity)


class Soak:
    def __init__(self, node, seed):
        self.node, self.chance, self.stop = node, random.Random(seed), threading.Event()
        self.acknowledged, self.redone, self.tally = {}, set(), Counter()
        """`redone` has the studies whose rows a restore may have taken back, so that their work was done twice."""

    def run(self, kills):
        node, backup = self.node, self.node.folder / "backup"
        node.configure(studies={"quiet_seconds": 0.1}, pacs={"objects": ["sr", "pdf", "image", "key-images"]})
        sender = threading.Thread(target=self.send_studies, daemon=True)
        sender.start()
        for kill in range(1, kills + 1):
            # Some kills fall in the start-up and its recovery, most in the thick of the work.
            if self.chance.random() < 0.2 and kill > 1:
                node.launch()
            else:
                done = len(node.ehr.messages)
                node.start()
                wait_for(lambda done=done: len(node.ehr.messages) > done)
                self.mend()
            if (kills - kill) % KILLS_FOR_A_RESTORE == 1:
                settled = {study for study, state in self.states().items() if self.is_settled(study, state)}
                node.succeeds("backup", backup)
            time.sleep(self.chance.uniform(0, 1.5))
            node.kill()
            if (kills - kill) % KILLS_FOR_A_RESTORE == 0 and backup.exists():
                self.restore(backup, settled)
        node.start()
        self.stop.set()
        sender.join()
        node.pacs.always.clear()
        wait_for(self.is_finished, 600)
        self.check_objects()
        self.check_documents()
        return self.tally + Counter(studies=len(self.acknowledged))

    def send_studies(self):
        for number in count(1):
            dataset = as_sent(number)
            if number % 7 == 3:
                self.node.pacs.always[dataset.StudyInstanceUID] = REFUSED_FOR_GOOD
            if number % 5 == 1:
                self.node.pacs.script += [OUT_OF_RESOURCES] * 2
            self.send(dataset)
            self.acknowledged[dataset.StudyInstanceUID] = dataset
            # A few studies are always waiting, and never so many that a slow machine takes minutes over them.
            wait_for(lambda: sum(map(self.is_waiting, self.acknowledged)) < 4 or self.stop.is_set(), 600)
            if self.stop.wait(0.6):
                return

    def is_waiting(self, study):
        mark = f"^DCM||{study}|".encode()
        return bool(self.acknowledged[study].PatientID) and not any(mark in one for one in self.node.ehr.messages[::-1])

    def send(self, dataset):
        """Like a modality: an object that was not acknowledged is sent again."""
        while True:
            with suppress(OSError, RuntimeError):
                if self.node.push(dataset) == [0]:
                    return
            time.sleep(0.05)

    def states(self):
        return {study: status.state for study, status in self.node.statuses().items()}

    def is_settled(self, study, state):
        return state == "delivered" and self.node.patient_of(study).startswith("P")

    def mend(self):
        for study, state in self.states().items():
            if state == "delivered" and not self.is_settled(study, state):
                self.node.succeeds("retract", study, "--reason", "wrong patient")
                self.tally["retractions"] += 1
                state = "retracted"
            if state in ("held", "retracted"):
                right = f"P{study.removeprefix('1.2.')}"
                self.node.succeeds("reconcile", study, "--patient-id", right, "--all-objects", "--reason", "day list")
                self.tally["reconciles"] += 1

    def restore(self, backup, settled):
        """As docs/operate.md has it: the old folder goes aside, and its newer studies are sent again."""
        node = self.node
        self.tally["restores"] += 1
        has_newer_objects = len(node.stored_files()) > len(list(backup.glob("objects/*/*.dcm")))
        node.lose_database()
        if has_newer_objects:
            node.refuses("restore", backup)
        node.data.rename(node.folder / f"aside-{self.tally['restores']}")
        node.succeeds("restore", backup)
        self.redone |= set(self.acknowledged) - settled
        forgotten = [dataset for study, dataset in list(self.acknowledged.items()) if study not in self.states()]
        node.start()
        for dataset in forgotten:
            self.send(dataset)
        node.kill()

    def is_finished(self):
        self.mend()
        states = self.states()
        if "parked" in states.values():
            self.node.succeeds("retry", "--all")
        return all(self.is_settled(study, states.get(study)) for study in self.acknowledged)

    def check_objects(self):
        stored = {dataset.SOPInstanceUID: dataset.PixelData for dataset in map(dcmread, self.node.stored_files())}
        for dataset in self.acknowledged.values():
            assert stored[dataset.SOPInstanceUID] == dataset.PixelData

    def check_documents(self):
        node, messages, documents = self.node, defaultdict(list), defaultdict(list)
        for message in node.ehr.messages:
            messages[str(observations(parse(message), "113014")[0][5])].append(message)
        for document in (*node.pacs.reports, *node.pacs.companions):
            documents[document.StudyInstanceUID].append(document)
        assert set(messages) == set(documents) == set(self.acknowledged)
        for study, sent in self.acknowledged.items():
            right = f"P{study.removeprefix('1.2.')}"
            orders = {right: ""} | ({sent.PatientID: sent.AccessionNumber} if sent.PatientID else {})
            check_messages(list(map(parse, messages[study])), right, orders)
            check_dicom(documents[study], right, orders)
            self.tally["documents"] += len(messages[study]) + len(documents[study])
            if study not in self.redone:
                versions = 3 if sent.PatientID.startswith("W") else 1
                reports = node.reports_of(study)
                by_uid = {report.SOPInstanceUID: report for report in reports}
                assert len(set(messages[study])) == len(by_uid) == versions, study
                assert all(report == by_uid[report.SOPInstanceUID] for report in reports)


def check_messages(messages, right, orders):
    """`orders` has the accession number of each patient that a document may name."""
    last = {}
    for message in messages:
        assert orders[message["PID.F3"]] == str(message.segment("OBR")[18])
        last[message["PID.F3"]] = message
    for patient, message in last.items():
        assert ("RETRACTED" in str(message)) == (patient != right), message
    assert messages[-1]["PID.F3"] == right


def check_dicom(documents, right, orders):
    pages = {one.SeriesDescription.split(", ", 2)[2]: one for one in documents if "EncapsulatedDocument" in one}
    for document in documents:
        assert orders[document.PatientID] == document.AccessionNumber
        if "EncapsulatedDocument" in document:
            assert patient_on_page(document) == document.PatientID
        elif "PixelData" in document:
            assert patient_in_picture(document, pages[document.ImageComments]) == document.PatientID
    kinds = {document.SOPClassUID for document in documents if document.PatientID == right}
    assert kinds >= {uid.ComprehensiveSRStorage, uid.EncapsulatedPDFStorage, uid.SecondaryCaptureImageStorage}


def soak(node, kills, seed=0):
    return Soak(node, seed).run(kills)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        node = Node(Path(folder))
        try:
            tally = soak(node, kills := int(sys.argv[1]))
        finally:
            node.close()
    print(f"{kills} kills, {', '.join(f'{n} {what}' for what, n in tally.items())}: none lost, doubled or misfiled")
