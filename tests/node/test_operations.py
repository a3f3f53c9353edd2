from pathlib import Path

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from dicom_node.admin.retention import apply_retention
from dicom_node.config.settings import Storage
from dicom_node.store.tables import Base
from tests.support import objects
from tests.support.node import ScriptedEhr, parse, wait_for
from tests.support.postgres import on_both_databases
from tests.support.reports import numbers, text_of

pytestmark = on_both_databases


def patients_in(messages):
    return [str(parse(message).segment("PID")[3]) for message in messages]


def test_the_migrations_build_the_schema_that_the_code_expects(node):
    with node.store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_a_database_from_a_newer_version_is_left_alone(node):
    with node.store.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    assert "newer endonode" in node.configure().command("status").stderr


def test_a_study_without_a_patient_id_is_held_until_reconciled(running_node):
    node = running_node
    node.push(objects.still(PatientID=""))
    node.reaches("held", saying="no Patient ID")
    assert (node.pacs.reports, node.ehr.messages) == ([], [])
    assert node.command("resend", "1").returncode == 1
    assert (
        node.command("reconcile", "1", "--patient-id", "P-9", "--reason", "per day list", "--by", "desk").returncode
        == 0
    )
    node.reaches("delivered")
    assert (node.pacs.reports[0].PatientID, node.pacs.reports[0].PatientName) == ("P-9", "Zwetschke^Ottilie")
    assert all(words in node.command("status", "1").stdout for words in ("reconcile", "desk", "per day list"))


def test_reconciling_two_patients_leaves_the_others_pictures_out(running_node):
    node = running_node
    ours = objects.still(objects.drawn_colon(0.05))
    theirs = objects.still(objects.drawn_colon(0.9), PatientID="OTHER", PatientName="Other^Person")
    node.push(ours, theirs)
    node.reaches("held", saying="disagree on Patient ID")
    assert "--all-objects" in node.command("reconcile", "1", "--patient-id", "TYPO", "--reason", "x").stderr
    assert "1 objects left out" in node.command("reconcile", "1", "--patient-id", "PID-4711", "--reason", "x").stdout
    node.reaches("delivered")
    assert patients_in(node.ehr.messages) == ["PID-4711"]
    assert theirs.SOPInstanceUID not in str(node.pacs.reports[0])
    node.push(objects.still(PatientID="THIRD"))
    node.reaches("held")


def test_a_late_object_of_another_patient_stops_what_is_not_yet_sent(running_node):
    node = running_node
    node.ehr.close()
    node.push(objects.still())
    node.reaches("delivering", saying="cannot reach")
    node.push(objects.still(PatientID="OTHER"))
    node.reaches("held")
    node.ehr = ScriptedEhr(node.ehr.port)
    node.push(objects.still(StudyInstanceUID="1.2.4", PatientID="NEXT"))
    node.reaches("delivered", "1.2.4")
    assert patients_in(node.ehr.messages) == ["NEXT"]


def test_a_result_on_the_wrong_patient_is_retracted_before_it_goes_to_the_right_one(running_node):
    node = running_node
    dataset = objects.still()
    node.push(dataset)
    node.reaches("delivered")
    dataset.PatientID, dataset.PatientName = "RIGHT", "Right^Person"
    node.push(dataset)
    node.reaches("held")
    reconcile = ("reconcile", "1", "--patient-id", "RIGHT", "--reason", "corrected at the scope")
    assert "retract it first" in node.command(*reconcile).stderr
    assert node.command("retract", "1", "--reason", "wrong patient").returncode == 0
    assert node.command(*reconcile).returncode == 0
    node.reaches("delivered")
    assert patients_in(node.ehr.messages) == ["PID-4711", "PID-4711", "RIGHT"]
    assert [str(parse(message).segment("OBR")[25]) for message in node.ehr.messages] == ["R", "C", "R"]
    first, retraction, final = node.pacs.reports
    assert ("RETRACTED" in text_of(retraction), numbers(retraction, "MAYO")) == (True, [])
    assert first.SOPInstanceUID in str(retraction.PredecessorDocumentsSequence[0])
    assert (final.PatientName, "PredecessorDocumentsSequence" in final) == ("Right^Person", False)


def test_nothing_follows_a_retraction_by_itself(running_node):
    node = running_node
    node.push(objects.still())
    node.reaches("delivered")
    node.command("retract", "1", "--reason", "wrong patient")
    node.reaches("retracted")
    node.push(objects.still())
    node.reaches("held", saying="retracted")
    assert len(node.ehr.messages) == 2


def test_resend_repeats_and_reanalyze_supersedes(running_node):
    node = running_node
    node.push(objects.still())
    node.reaches("delivered")
    assert "nothing to retry" in node.command("retry", "1").stderr
    node.command("resend", "1", "--to", "ehr")
    node.reaches("delivered")
    assert (node.ehr.messages[1], len(node.pacs.reports)) == (node.ehr.messages[0], 1)
    node.command("reanalyze", "1")
    node.reaches("delivered")
    assert [report.InstanceNumber for report in node.pacs.reports] == [1, 2]


def test_retention_takes_only_finished_pixels_and_a_resend_restores_them(node):
    finished = objects.still()
    node.pacs.script = [0, 0xA900]
    node.start().push(
        finished, objects.still(StudyInstanceUID="1.2.4"), objects.still(StudyInstanceUID="1.2.5", PatientID="")
    )
    for study, state in {"1.2.3": "delivered", "1.2.4": "parked", "1.2.5": "held"}.items():
        node.reaches(state, study)
    apply_retention(node.store, Storage(keep_days=1, disk_mark_percent=100))
    assert len(node.stored_files()) == 3
    apply_retention(node.store, Storage(disk_mark_percent=0.001))
    assert len(node.stored_files()) == 2
    assert list(node.folder_of("1").glob("evidence/*.jpg"))
    assert "send the whole study again" in node.command("reanalyze", "1").stderr
    node.push(finished)
    assert (len(node.stored_files()), node.statuses()["1.2.3"].state) == (3, "delivered")
    node.kill()
    node.configure(storage={"keep_days": 0, "reserve_gb": 0}).start()
    wait_for(lambda: len(node.stored_files()) == 2)


def test_a_late_object_never_replaces_a_whole_result_with_a_part(running_node):
    node = running_node
    first = objects.still()
    node.push(first)
    node.reaches("delivered")
    apply_retention(node.store, Storage(keep_days=0))
    node.push(objects.still())
    node.reaches("failed", saying="send the whole study again")
    node.push(first)
    node.command("retry", "1")
    node.reaches("delivered")
    assert len(node.pacs.reports) == 2


def test_check_names_each_fault(node):
    assert node.configure().command("check").returncode == 0
    node.ehr.close()
    done = node.configure(models={"mayo": Path("nowhere")}, storage={"reserve_gb": 10**7}).command("check")
    failed = [line.split(":")[0].split(None, 1)[1] for line in done.stdout.splitlines() if line.startswith("FAILED")]
    assert (done.returncode, failed) == (1, ["models", "disk", "destination ehr"])
