"""A real `endonode serve`, in its own process, with peers that a test can script."""

import json
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import hl7
from pynetdicom import AE, build_context
from sqlalchemy import create_engine, make_url

from dicom_node.demo.peers import LoopbackEhr, LoopbackPacs, acknowledgement, free_port
from dicom_node.net.mllp import framed
from dicom_node.store.database import Store
from dicom_node.store.lookup import find_study, newest_studies
from dicom_node.store.status import status_of

COMMAND = [sys.executable, "-m", "dicom_node"]


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


def endonode(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)


def stall_after(association, pdus):
    """Let so many PDUs through, then wait for the event that is returned."""
    resume, send, sent = threading.Event(), association.dul.send_pdu, iter(range(10**6))

    def send_pdu(primitive):
        if next(sent) == pdus:
            resume.wait(60)
        send(primitive)

    association.dul.send_pdu = send_pdu
    return resume


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {as_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    return json.dumps(value, default=str)


def parse(message, encoding="utf-8"):
    return hl7.parse(message.decode(encoding))


class ScriptedPacs(LoopbackPacs):
    """`script` holds the next answers: a status, or a function that returns one. `always` has one by study."""

    def __init__(self, *arguments):
        self.script, self.always = [], {}
        super().__init__(*arguments)

    def answer(self, report):
        status = self.always.get(report.StudyInstanceUID, 0)
        super().answer(report)
        step = self.script.pop(0) if self.script else status
        return step() if callable(step) else step


class ScriptedEhr(LoopbackEhr):
    """`script` holds the next answers: functions from a control id to chunks of bytes.

    `code_for` gives the acknowledgement code of any other message.
    """

    def __init__(self, *arguments):
        self.script, self.code_for = [], lambda message: b"AA"
        super().__init__(*arguments)

    def answer(self, message):
        control_id, code = message.split(b"|")[9], self.code_for(message)
        super().answer(message)
        return self.script.pop(0)(control_id) if self.script else [framed(acknowledgement(control_id, code))]


class Node:
    def __init__(self, folder, database_url=None):
        self.database_url, self.console_port = database_url, free_port()
        self.folder, self.port, self.process = folder, free_port(), None
        self.config, self.log_file, self.data = folder / "endonode.toml", folder / "node.log", folder / "data"
        self.pacs, self.ehr = ScriptedPacs(), ScriptedEhr()
        self.log_file.touch()
        self._store = None

    def configure(self, pacs=None, ehr=None, dicom=None, studies=None, **sections):
        peer = {"host": "127.0.0.1", "max_retry_seconds": 0.2}
        settings = {
            "data_dir": "data",
            "dicom": {"port": self.port} | (dicom or {}),
            "studies": {"quiet_seconds": 0.4} | (studies or {}),
            "storage": {"reserve_gb": 0.01},
            "destinations": [
                peer | {"name": "pacs", "kind": "dicom", "ae_title": "PACS", "port": self.pacs.port} | (pacs or {}),
                peer | {"name": "ehr", "kind": "hl7", "port": self.ehr.port} | (ehr or {}),
            ],
        } | sections
        if self.database_url:
            settings["database_url"] = self.database_url
        self.config.write_text("".join(f"{key} = {as_toml(value)}\n" for key, value in settings.items()))
        return self

    def launch(self, prefix=(), roles=(), **options):
        self._starts = self.log.count("Listening")
        with self.log_file.open("ab") as log:
            command = [*prefix, *COMMAND, "serve", "--config", self.config, *(f"--role={role}" for role in roles)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **options)

    def start(self, **options):
        if not self.config.exists():
            self.configure()
        self.launch(**options)
        wait_for(lambda: self.log.count("Listening") > self._starts or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def close(self):
        self.kill()
        self.pacs.close()
        self.ehr.close()
        if self._store:
            self._store.engine.dispose()

    @property
    def log(self):
        return self.log_file.read_text()

    @property
    def worker_pid(self):
        return int(re.findall(r"analysis process, pid (\d+)", self.log)[-1])

    @property
    def store(self):
        self._store = self._store or Store(self.data, self.database_url)
        return self._store

    @contextmanager
    def association(self, contexts, calling="SCOPE", called="ENDONODE", **options):
        entity = AE(calling)
        entity.acse_timeout = entity.dimse_timeout = 30
        association = entity.associate("127.0.0.1", self.port, contexts, called, **options)
        try:
            yield association
        finally:
            association.release()

    def push(self, *datasets, **options):
        """Returns each object's status: None where no answer came."""
        kinds = {(dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID) for dataset in datasets}
        with self.association([build_context(*kind) for kind in kinds], **options) as association:
            return [
                association.send_c_store(dataset).get("Status") if association.is_established else None
                for dataset in datasets
            ]

    def statuses(self):
        with self.store.reading() as session:
            return {study.uid: status_of(study) for study in newest_studies(session)}

    def reaches(self, state, study="1.2.3", saying=""):
        def arrived():
            status = self.statuses().get(study)
            return status if status and status.state == state and saying in status.reason else None

        try:
            return wait_for(arrived)
        except AssertionError:
            raise AssertionError(f"not {state}: {self.statuses()}\n{self.log}") from None

    def command(self, *arguments, **options):
        return endonode(*arguments, "--config", self.config, **options)

    def succeeds(self, *arguments):
        done = self.command(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def refuses(self, *arguments):
        done = self.command(*arguments)
        assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stdout + done.stderr
        return done.stderr

    def reports_of(self, study):
        return [report for report in self.pacs.reports if report.StudyInstanceUID == study]

    def messages_of(self, study):
        return [parse(message) for message in self.ehr.messages if f"^DCM||{study}|".encode() in message]

    def patient_of(self, study):
        with self.store.reading() as session:
            return find_study(session, study).patient_id

    def lose_database(self):
        self.kill()
        self.store.engine.dispose()
        self._store = None
        for path in (*self.data.glob("*.sqlite*"), *self.data.glob("*.id")):
            path.unlink()
        if self.database_url:
            engine = create_engine(make_url(self.database_url).set(drivername="postgresql+psycopg"))
            with engine.begin() as connection:
                connection.exec_driver_sql("DROP SCHEMA public, dbos CASCADE; CREATE SCHEMA public")
            engine.dispose()

    def folder_of(self, study, version=1):
        with self.store.reading() as session:
            return self.store.folder.of_result(find_study(session, study).results[version - 1])

    def stored_files(self):
        return sorted(self.data.glob("objects/*/*.dcm"))
