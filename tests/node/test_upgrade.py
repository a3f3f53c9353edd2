"""What a release stored opens whole, and so does a backup.

release-0.1.0.tar.xz is the data folder of that release, killed while it held four studies of drawn pictures:
1.1 delivered, 1.2 held, 1.3 sent to the EHR without an answer, and 1.4 in the middle of its analysis.
"""

import tarfile
from contextlib import closing
from pathlib import Path

from alembic.script import ScriptDirectory

import dicom_node.store
from dicom_node.store.database import REVISION
from tests.support import objects
from tests.support.console import Client, logged_in, with_console
from tests.support.node import Node, ScriptedEhr, parse
from tests.support.postgres import on_both_databases


def test_the_newest_revision_is_the_one_that_the_code_names():
    assert ScriptDirectory(Path(dicom_node.store.__file__).with_name("migrations")).get_current_head() == REVISION


def test_a_data_folder_of_the_first_release_opens_and_its_pending_work_completes(node):
    with tarfile.open(Path(__file__).with_name("release-0.1.0.tar.xz")) as archive:
        archive.extractall(node.data, filter="data")
    (unanswered,) = (path.read_bytes() for path in node.data.glob("results/3/1/*.hl7"))
    with_console(node)
    for study, state in {"1.1": "delivered", "1.2": "held", "1.3": "delivered", "1.4": "delivered"}.items():
        node.reaches(state, study)
    assert (node.ehr.messages[0], len(node.ehr.messages)) == (unanswered, 2)
    assert [report.StudyInstanceUID for report in node.pacs.reports] == ["1.4"]
    assert "1.2" in node.command("status", "--attention").stdout
    assert "resend" in node.command("status", "1").stdout

    client = logged_in(node)
    assert "4 studies" in client.get("/?q=zwetschke").text
    assert client.get("/studies/1/versions/1/report.pdf").content.startswith(b"%PDF")
    assert client.sign().status == client.get("/studies/2").status == 200
    node.reaches("delivered", "1.1")
    assert parse(node.ehr.messages[-1])["OBR.F25"] == "F"


@on_both_databases
def test_a_backup_of_a_running_node_is_restored_on_the_other_database(node, postgres, tmp_path):
    with_console(node).push(objects.still())
    node.reaches("delivered")
    logged_in(node).sign()
    node.reaches("delivered")
    assert node.command("backup", tmp_path / "backup").returncode == 0
    node.ehr.close()
    node.push(objects.still(StudyInstanceUID="1.2.4", PatientID="PENDING"))
    node.reaches("delivering", "1.2.4", "cannot reach")
    node.ehr = ScriptedEhr()
    assert "2 studies" in node.command("backup", tmp_path / "backup").stdout
    assert "neither empty nor a backup" in node.command("backup", tmp_path).stderr
    assert "already has studies" in node.command("restore", tmp_path / "backup").stderr
    node.kill()

    (tmp_path / "new").mkdir()
    with closing(Node(tmp_path / "new", None if node.database_url else postgres.new_database())) as new:
        assert "Restored 2" in new.configure().command("restore", tmp_path / "backup").stdout
        with_console(new).push(objects.still(StudyInstanceUID="1.2.5", PatientID="LATER"))
        new.reaches("delivered", "1.2.5")
        assert [parse(message)["PID.F3"] for message in new.ehr.messages] == ["PENDING", "LATER"]
        assert {path.read_bytes() for path in node.stored_files()} < {path.read_bytes() for path in new.stored_files()}
        (client := Client(new.console_port)).log_in("clinician")
        assert "FINAL" in client.get("/studies/1").text
        assert client.get("/studies/1/versions/2/evidence/001.jpg").status == 200
