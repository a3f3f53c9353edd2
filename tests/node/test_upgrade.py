"""What a release stored opens whole, and so does a backup.

release-0.1.0.tar.xz is the data folder of that release, killed while it held four studies of drawn pictures:
1.1 delivered, 1.2 held, 1.3 sent to the EHR without an answer, and 1.4 in the middle of its analysis.
release-0.2.2.tar.xz has six: 1.1 signed, 1.2 held, 1.3 retracted, 1.4 with a picture that replaced another under one
SOP Instance UID, 1.5 merged from two visits, and 1.6 still to go to the EHR.
"""

import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from alembic.script import ScriptDirectory
from sqlalchemy import update

import dicom_node.store
from dicom_node.admin.backup import back_up
from dicom_node.store import listing
from dicom_node.store.database import REVISION
from dicom_node.store.tables import Study
from tests.support import objects
from tests.support.console import Client, logged_in, with_console
from tests.support.ehr import filed, filed_alone, filed_values
from tests.support.node import Node, ScriptedEhr, parse
from tests.support.postgres import on_both_databases
from tests.support.reports import numbers, patient_in_picture, patient_on_page, text_of


def unpack(release, folder):
    with tarfile.open(Path(__file__).with_name(f"release-{release}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")


def test_the_newest_revision_is_the_one_that_the_code_names():
    assert ScriptDirectory(Path(dicom_node.store.__file__).with_name("migrations")).get_current_head() == REVISION


def test_a_migration_works_out_each_studys_state_once(node, monkeypatch):
    with node.store.writing() as session:
        session.add_all(Study(uid=f"1.{number}", accession_number="") for number in range(1200))
    with node.store.writing() as session:
        session.execute(update(Study).values(state="", search_text=""))
        asked, status_of = [], listing.status_of
        monkeypatch.setattr(listing, "status_of", lambda study: asked.append(study.id) or status_of(study))
        listing.update_all(session)
    assert sorted(asked) == list(range(1, 1201))


def test_a_data_folder_of_the_first_release_opens_and_its_pending_work_completes(node):
    unpack("0.1.0", node.data)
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
def test_what_release_0_2_2_stored_opens_whole_and_its_faults_can_be_mended(node, tmp_path):
    """On SQLite the data folder is opened in place, and PostgreSQL is filled from its backup."""
    unpack("0.2.2", folder := tmp_path / "backup" if node.database_url else node.data)
    (unsent,) = (path.read_bytes() for path in folder.glob("results/6/1/*.hl7"))

    def held_by_ehr(number, study):
        """What the release sent, and then what this version has."""
        sent = sorted(folder.glob(f"results/{number}/?/*.hl7"))
        return [*(parse(path.read_bytes()) for path in sent), *node.messages_of(study)]

    if node.database_url:
        (folder / "workflows.sqlite").unlink()
        (folder / "backup-complete").write_bytes(b"yes")
        before = (folder / "endonode.sqlite").read_bytes()
        node.configure().succeeds("restore", folder)
        assert (folder / "endonode.sqlite").read_bytes() == before
    with_console(node)
    for study, state in {"1.1": "delivered", "1.2": "held", "1.3": "retracted", "1.6": "delivered"}.items():
        node.reaches(state, study)
    assert node.ehr.messages == [unsent]
    assert "1.2" in node.succeeds("status", "--attention")
    client = logged_in(node, "second")
    assert "FINAL" in client.get("/studies/1").text
    assert "Wrong, Person" in client.get("/deliveries").text
    assert client.sign(comment="amended").status == 200
    node.reaches("delivered", "1.1")
    assert node.messages_of("1.1")[-1]["OBR.F25"] == "C"

    assert filed(held_by_ehr("1", "1.1")) == filed_alone(node.messages_of("1.1")[-1])

    node.push(objects.still(StudyInstanceUID="1.7", PatientBirthDate="19850607"))
    node.reaches("held", "1.7", "study 1 went out")
    node.succeeds("reconcile", "1.3", "--patient-id", "RIGHT", "--all-objects", "--reason", "per day list")
    node.succeeds("reanalyze", "1.4")
    node.succeeds("reanalyze", "1.5")
    node.reaches("held", "1.5", "accession number")
    node.succeeds("split", "1.5", "--accession", "ACC-LATER", "--study-uid", "1.8", "--reason", "two visits")
    for study in ("1.3", "1.4", "1.5", "1.8"):
        node.reaches("delivered", study)
    mended = node.reports_of("1.4")[0]  # Only the picture that had been replaced is readable.
    assert (len(numbers(mended, "MAYOMEAN")), "each was analyzed" in text_of(mended)) == (1, True)
    assert filed(held_by_ehr("4", "1.4")) == filed_alone(node.messages_of("1.4")[-1])
    node.succeeds("retract", "1.6", "--reason", "wrong patient")
    node.reaches("retracted", "1.6")
    assert {code for code, _ in filed(node.messages_of("1.6"))} == {"113014", "18748-4"}
    accession_numbers = [node.reports_of(study)[0].AccessionNumber for study in ("1.3", "1.5", "1.8")]
    assert accession_numbers == ["", "ACC-0815", "ACC-LATER"]


def test_a_retraction_that_0_2_2_could_not_deliver_takes_back_what_that_release_had_sent(node):
    unpack("0.2.2", node.data)
    with closing(sqlite3.connect(node.data / "endonode.sqlite")) as database, database:
        database.execute(
            "UPDATE deliveries SET state = 'PENDING' WHERE result_id IN (SELECT id FROM results WHERE is_withdrawal)"
        )
    first = parse(next(node.data.glob("results/3/1/*.hl7")).read_bytes())
    node.start().reaches("retracted", "1.3")
    assert filed_values([first], "MAYO")
    assert {code for code, _ in filed([first, *node.messages_of("1.3")])} == {"113014", "18748-4"}


@on_both_databases
def test_a_restore_never_gives_a_new_patient_the_files_of_a_forgotten_one(node, tmp_path):
    node.start().push(objects.still(PatientID="A"))
    node.reaches("delivered")
    node.succeeds("backup", backup := tmp_path / "backup")
    node.push(objects.still(StudyInstanceUID="1.2.4", PatientID="B"))
    node.reaches("delivered", "1.2.4")

    def interrupt(stage, share):
        if any(backup.glob("results/2/*/*.hl7")):
            raise KeyboardInterrupt

    (node.data / "pseudonym.key").write_bytes(b"copied last")
    with pytest.raises(KeyboardInterrupt):
        back_up(node.store, backup, interrupt)
    node.lose_database()
    shutil.rmtree(backup / "results/2")
    refusal = node.refuses("restore", backup, "--previous")
    assert ("not this database's" if node.database_url else "files that the backup lacks") in refusal
    node.data.rename(tmp_path / "aside")
    assert "interrupted" in node.refuses("restore", backup)
    assert "Restored 1" in node.succeeds("restore", backup, "--previous")
    node.start().push(objects.still(StudyInstanceUID="1.2.5", PatientID="CCC"))
    node.reaches("delivered", "1.2.5")
    assert [parse(message)["PID.F3"] for message in node.ehr.messages] == ["A", "B", "CCC"]
    assert [report.PatientID for report in node.pacs.reports] == ["A", "B", "CCC"]
    page, picture, _ = node.pacs.companions[-3:]
    assert (page.PatientID, patient_on_page(page), patient_in_picture(picture, page)) == ("CCC", "CCC", "CCC")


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
