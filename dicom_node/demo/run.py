"""Run the demo. The node is the real `endonode serve`, in a process of its own."""

import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import mkdtemp

from pydicom import Dataset

from analyzers.media.sources import Source
from analyzers.models.pretrained import encoder_weights
from analyzers.progress import Progress
from dicom_node.admin.accounts import add_user
from dicom_node.config.settings import Config, Pacs, load_config
from dicom_node.demo.peers import LOOPBACK, LoopbackEhr, LoopbackPacs, free_port
from dicom_node.demo.render import render_study
from dicom_node.errors import OperationError
from dicom_node.files.inputs import Inputs
from dicom_node.files.sender import send_study
from dicom_node.logs import silence_libraries
from dicom_node.store.database import Store
from dicom_node.store.lookup import newest_studies
from dicom_node.store.status import status_of
from dicom_node.store.user_roles import UserRole

Say = Callable[[str, str], None]

_CONFIG = """\
data_dir = "node-data"

[dicom]
port = {node}

[studies]
quiet_seconds = 1

[console]
port = {console}
organization = "Demonstration"

[[destinations]]
name = "pacs"
kind = "dicom"
ae_title = "PACS"
host = "127.0.0.1"
port = {pacs}

[[destinations]]
name = "ehr"
kind = "hl7"
host = "127.0.0.1"
port = {ehr}
"""


def run_demo(inputs: Inputs | None, out: Path, say: Say, progress: Progress, stay: Callable[[], None] | None) -> None:
    """The node runs on until `stay` returns."""
    silence_libraries()
    out.mkdir(parents=True, exist_ok=True)
    folder = Path(mkdtemp(prefix=f"{datetime.now():%Y%m%d-%H%M%S}-", dir=out))
    encoder_weights()
    studies = list(inputs.studies.values()) if inputs else [render_study(folder, progress)]
    with closing(LoopbackPacs()) as pacs, closing(LoopbackEhr()) as ehr:
        config_file = folder / "endonode.toml"
        config_file.write_text(_CONFIG.format(node=free_port(), console=free_port(), pacs=pacs.port, ehr=ehr.port))
        config = load_config(config_file)
        with _running_node(config_file) as node:
            say(
                f"The node listens on {LOOPBACK}:{config.dicom.port}, a PACS on {pacs.port} and an EHR on {ehr.port}.",
                "",
            )
            faults = [fault for sources in studies for fault in _push(sources, inputs, config, progress)]
            faults += _wait_for_results(node, config, progress)
            _show_received(pacs, ehr, folder, say)
            _invite(config, config_file, say, stay)
    if faults:
        raise OperationError("; ".join(faults))


def _invite(config: Config, config_file: Path, say: Say, stay: Callable[[], None] | None) -> None:
    password = secrets.token_urlsafe(12)
    with Store.of(config).writing() as session:
        add_user(session, "demo", "Clinician^Demo", UserRole.CLINICIAN, password)
    if not stay:
        say(
            f"To see the console, run: {Path(sys.executable).with_name('endonode')} serve --config {config_file}",
            "bold",
        )
    assert config.console is not None
    say(f"Open http://{LOOPBACK}:{config.console.port}/ and log in as demo, with the password {password}", "bold")
    if stay:
        stay()


def _show_received(pacs: LoopbackPacs, ehr: LoopbackEhr, folder: Path, say: Say) -> None:
    for number, pdf in enumerate(
        filter(None, (other.get("EncapsulatedDocument") for other in pacs.companions)), start=1
    ):
        (path := folder / f"pacs-received-{number}.pdf").write_bytes(pdf)
        say(f"The PACS received a one-page report: {path}", "bold")
    for number, report in enumerate(pacs.reports, start=1):
        report.save_as(path := folder / f"pacs-received-{number}.dcm", enforce_file_format=True)
        say(f"The PACS received a Structured Report for Patient ID {report.PatientID}: {path}", "bold")
        for line in _texts(report):
            say(f"  {line}", "")
    for number, message in enumerate(ehr.messages, start=1):
        (path := folder / f"ehr-received-{number}.hl7").write_bytes(message)
        say(f"The EHR received an ORU^R01: {path}", "bold")
        for line in message.decode().strip().split("\r"):
            say(f"  {line}", "")


@contextmanager
def _running_node(config_file: Path) -> Iterator[subprocess.Popen[bytes]]:
    log = config_file.with_name("node.log")
    with log.open("wb") as file:
        node = subprocess.Popen([sys.executable, "-m", "dicom_node", "serve", "--config", config_file], stderr=file)
    try:
        while "Listening" not in log.read_text():
            _pause(node, log)
        yield node
    finally:
        node.terminate()
        node.wait()


def _pause(node: subprocess.Popen[bytes], log: Path) -> None:
    if node.poll() is not None:
        raise OperationError(f"the node stopped: see {log}")
    time.sleep(0.1)


def _push(sources: list[Source], inputs: Inputs | None, config: Config, progress: Progress) -> list[str]:
    peer = Pacs(name="node", kind="dicom", host=LOOPBACK, port=config.dicom.port, ae_title=config.dicom.ae_title)
    strays = inputs.strays.get(sources[0].header.StudyInstanceUID, ()) if inputs else ()
    return [f"{path}: {reason}" for path, reason in send_study(sources, peer, "DEMO-SCOPE", progress, strays)]


def _wait_for_results(node: subprocess.Popen[bytes], config: Config, progress: Progress) -> list[str]:
    store = Store.of(config)
    while True:
        with store.reading() as session:
            statuses = {study.id: status_of(study) for study in newest_studies(session)}
            shares = [result.progress or 0 for study in newest_studies(session) for result in study.results[-1:]]
        if all(status.state == "delivered" or status.needs_attention for status in statuses.values()):
            stuck = {number: status for number, status in statuses.items() if status.state != "delivered"}
            return [f"study {number} is {status.state}: {status.reason}" for number, status in stuck.items()]
        progress("The node is analyzing", sum(shares) / len(statuses))
        _pause(node, config.data_dir.with_name("node.log"))


def _texts(report: Dataset) -> list[str]:
    """The summary, which is the last group of the report's last container."""
    summary = report.ContentSequence[-1].ContentSequence[-1]
    return [item.TextValue for item in summary.ContentSequence if item.ValueType == "TEXT"]
