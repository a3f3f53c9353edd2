"""No result goes out under another patient's identity or order, whatever the scope sends and the operator mends."""

import re
import shutil
from types import SimpleNamespace

import pytest
from pydicom import uid

from dicom_node.admin.retention import apply_retention
from dicom_node.config.settings import Storage
from tests.support import objects
from tests.support.console import logged_in
from tests.support.node import wait_for
from tests.support.reports import numbers, text_of

ORDER = {
    "AccessionNumber": "ACC-A",
    "PlacerOrderNumberImagingServiceRequest": "PLACER-A",
    "FillerOrderNumberImagingServiceRequest": "FILLER-A",
    "AdmissionID": "VISIT-A",
    "ReferringPhysicianName": "Referrer-A^Doctor",
    "StudyID": "STUDY-A",
}
OTHER_PERSON = {"PatientName": "Quitte^Bodo", "PatientBirthDate": "19850607", "PatientSex": "M"}
LATER_VISIT = {"AccessionNumber": "ACC-LATER", "StudyDate": "20260108"}
SEVERE, MILD = objects.drawn_colon(0.9), objects.drawn_colon(0.05)


@pytest.fixture
def node(warm_node):
    yield warm_node
    warm_node.ehr.code_for = lambda message: b"AA"


@pytest.fixture
def case(node):
    """A study and two Patient IDs that no other test uses."""
    study = uid.generate_uid(prefix=None)
    ours, theirs = f"A{study[-8:]}", f"B{study[-8:]}"

    def still(picture=SEVERE, **attributes):
        return objects.still(picture, **{"StudyInstanceUID": study, "PatientID": ours} | attributes)

    def reconcile(patient_id, *options):
        return "reconcile", study, "--patient-id", patient_id, "--reason", "per day list", *options

    return SimpleNamespace(study=study, ours=ours, theirs=theirs, still=still, reconcile=reconcile)


@pytest.fixture(scope="module")
def clinician(warm_node):
    return logged_in(warm_node)


def delivered(node, *datasets):
    assert node.push(*datasets) == [0] * len(datasets)
    node.reaches("delivered", study := datasets[0].StudyInstanceUID)
    return node.reports_of(study)[-1]


def retracted(node, study):
    node.succeeds("retract", study, "--reason", "wrong patient")
    node.reaches("retracted", study)


def number_of(node, study):
    return int(node.folder_of(study).parent.name)


def split(node, study, *options):
    """Returns the new study's UID."""
    return re.search(r"Study UID ([\d.]+)", node.succeeds("split", study, "--reason", "two in one", *options))[1]


def statuses(node, study):
    return [(message["PID.F3"], message["OBR.F25"]) for message in node.messages_of(study)]


def test_another_patients_documents_in_the_folder_are_never_sent(node, case, tmp_path):
    other = delivered(node, case.still(StudyInstanceUID=f"{case.study}.1", PatientID=case.theirs, **OTHER_PERSON))
    delivered(node, case.still())
    ours, theirs = node.folder_of(case.study), node.folder_of(other.StudyInstanceUID)
    assert ours.name == node.reports_of(case.study)[0].SOPInstanceUID
    first = node.pacs.companions[-3:], node.pacs.reports[-1], node.ehr.messages[-1]
    for path in [*theirs.glob("*.dcm"), *theirs.glob("*.hl7"), *theirs.glob("report.p*")]:
        shutil.copy(path, ours)
    node.succeeds("resend", case.study)
    node.reaches("delivered", case.study)
    assert (node.pacs.companions[-3:], node.pacs.reports[-1], node.ehr.messages[-1]) == first

    shutil.copytree(theirs, ours, dirs_exist_ok=True)
    sent = len(node.pacs.reports), len(node.pacs.companions), len(node.ehr.messages)
    node.succeeds("resend", case.study)
    wait_for(lambda: node.statuses()[case.study].reason.count("another result's report") == 2)
    assert (len(node.pacs.reports), len(node.pacs.companions), len(node.ehr.messages)) == sent
    node.succeeds("reanalyze", case.study)
    node.reaches("delivered", case.study)


@pytest.mark.parametrize("is_corrected_at_the_scope", [False, True])
def test_the_wrong_patients_order_does_not_follow_the_study(node, case, is_corrected_at_the_scope):
    delivered(node, dataset := case.still(**ORDER))
    retracted(node, case.study)
    dataset.PatientID, dataset.PatientName = case.theirs, "Quitte^Bodo"
    if is_corrected_at_the_scope:
        node.push(dataset)
        node.reaches("held", case.study)
    said = node.succeeds(*case.reconcile(case.theirs, *([] if is_corrected_at_the_scope else ["--all-objects"])))
    assert "no order number" in said
    node.reaches("delivered", case.study)
    late = delivered(node, case.still(MILD, PatientID=case.theirs, PatientName="Quitte^Bodo", **ORDER))
    assert late.PatientID == case.theirs
    theirs = [one for one in (*node.pacs.reports, *node.pacs.companions) if one.PatientID == case.theirs]
    for document in (*theirs, *node.messages_of(case.study)[2:]):
        assert not re.search(r"(ACC|PLACER|FILLER|VISIT|Referrer|STUDY)-A", str(document))


def test_the_operator_states_the_right_order_and_each_delivery_keeps_its_own_name(node, case, clinician):
    delivered(node, case.still(PatientName="Wrong^Name", **ORDER))
    number = number_of(node, case.study)
    assert clinician.sign(number).status == 200
    node.reaches("delivered", case.study)
    retracted(node, case.study)
    order = "--accession", "ACC-B", "--placer-number", "P-B", "--filler-number", "F-B", "--admission-id", "V-B"
    identity = "--patient-name", "Right^Name", "--birth-date", "1985-06-07", "--referrer", "Doctor^B"
    node.succeeds(*case.reconcile(case.theirs, "--all-objects", *order, *identity))
    node.reaches("delivered", case.study)
    assert clinician.sign(number).status == 200
    node.reaches("delivered", case.study)
    ours, theirs = case.ours, case.theirs
    assert statuses(node, case.study) == [(ours, "R"), (ours, "F"), (ours, "C"), (theirs, "R"), (theirs, "F")]
    message, report = node.messages_of(case.study)[-1], node.reports_of(case.study)[-1]
    assert [message[key] for key in ("OBR.F18", "OBR.F2", "OBR.F3", "PV1.F19")] == ["ACC-B", "P-B", "F-B", "V-B"]
    assert (report.AccessionNumber, report.ReferringPhysicianName) == ("ACC-B", "Doctor^B")
    listed = re.findall(rf"<bdi>(\w+), Name</bdi>.*No\. {number}, version (\d)", clinician.get("/deliveries").text)
    assert set(listed) == {("Wrong", "1"), ("Wrong", "2"), ("Wrong", "3"), ("Right", "4"), ("Right", "5")}


def test_reconcile_leaves_out_another_person_without_an_id_and_states_whom_it_used(node, case):
    stranger, nameless = case.still(PatientID="", **OTHER_PERSON), case.still(MILD, PatientID="", PatientName="")
    node.push(case.still(MILD), stranger, nameless)
    node.reaches("held", case.study)
    identity = f"Patient ID {case.ours}, Zwetschke^Ottilie, born 1961-02-03, sex F; accession number ACC-0815"
    said = node.succeeds(*case.reconcile(case.ours))
    assert (identity in said, "1 objects left out" in said) == (True, True)
    assert identity in node.succeeds("status", case.study).partition("reconcile")[2]
    node.reaches("delivered", case.study)
    assert stranger.SOPInstanceUID not in str(node.reports_of(case.study)[0])


def test_reconcile_refuses_an_id_that_is_known_under_another_name(node, case):
    delivered(node, case.still(StudyInstanceUID=f"{case.study}.1"))
    node.push(case.still(PatientID="", PatientName="Quitte^Bodo"))
    node.reaches("held", case.study)
    refusal = node.refuses(*case.reconcile(case.ours))
    assert ("Zwetschke^Ottilie" in refusal, "Quitte^Bodo" in refusal) == (True, True)
    assert "replaces what the node knew" in node.succeeds(*case.reconcile(case.ours, "--replace-known"))
    node.reaches("delivered", case.study)


def test_a_birth_date_that_contradicts_what_was_sent_holds_the_study(node, case):
    def another_study(**attributes):
        return case.still(StudyInstanceUID=uid.generate_uid(), **{"IssuerOfPatientID": "NORTH"} | attributes)

    delivered(node, another_study())
    delivered(node, another_study(PatientBirthDate=""))
    delivered(node, another_study(IssuerOfPatientID="SOUTH", **OTHER_PERSON))
    node.push(case.still(IssuerOfPatientID="NORTH", **OTHER_PERSON))
    node.reaches("held", case.study, "another birth date")
    assert node.reports_of(case.study) == node.messages_of(case.study) == []
    assert "19850607" not in node.log
    assert "--replace-known" in node.refuses(*case.reconcile(case.ours))
    node.succeeds(*case.reconcile(case.ours, "--replace-known"))
    node.reaches("delivered", case.study)
    delivered(node, another_study(**OTHER_PERSON))


def test_a_retracted_result_says_nothing_of_a_birth_date(node, case):
    delivered(node, case.still())
    retracted(node, case.study)
    delivered(node, case.still(StudyInstanceUID=f"{case.study}.1", **OTHER_PERSON))


def test_a_second_visit_is_held_and_gets_its_own_result_while_the_signed_first_stands(node, case, clinician):
    delivered(node, case.still(MILD))
    clinician.sign(number_of(node, case.study))
    node.reaches("delivered", case.study)
    apply_retention(node.store, Storage(keep_days=0))
    node.push(second := case.still(**LATER_VISIT))
    node.reaches("held", case.study, "accession number and study date")
    assert "ACC-LATER" in node.succeeds("status", case.study)
    assert "endonode split" in node.refuses(*case.reconcile(case.ours, "--accession", "ACC-LATER"))
    assert "went out for these" in node.refuses("split", case.study, "--reason", "x", "--accession", "ACC-0815")
    part = split(node, case.study, "--accession", "ACC-LATER")
    node.reaches("delivered", part)
    node.reaches("delivered", case.study)
    assert statuses(node, case.study) == [(case.ours, "R"), (case.ours, "F")]
    (message,) = node.messages_of(part)
    assert (message["OBR.F18"], message["OBR.F7"][:8]) == ("ACC-LATER", "20260108")
    assert message["OBR.F3"] != node.messages_of(case.study)[0]["OBR.F3"]
    assert node.push(second, case.still(MILD, **LATER_VISIT)) == [0, 0]
    wait_for(lambda: len(node.messages_of(part)) == 2)
    assert len(node.messages_of(case.study)) == 2


def test_a_second_patient_who_was_left_out_still_gets_a_result(node, case):
    theirs = case.still(PatientID=case.theirs, AccessionNumber="ACC-B", **OTHER_PERSON)
    node.push(case.still(MILD, SOPInstanceUID=theirs.SOPInstanceUID), theirs)
    node.reaches("held", case.study)
    node.succeeds(*case.reconcile(case.ours))
    node.reaches("delivered", case.study)
    apply_retention(node.store, Storage(keep_days=0))
    assert "send the whole study again" in node.refuses("split", case.study, "--reason", "x", "--accession", "ACC-B")
    node.push(theirs)
    part = split(node, case.study, "--patient-id", case.theirs, "--study-uid", f"{case.study}.2")
    node.reaches("delivered", part)
    (first,), (second,) = node.reports_of(case.study), node.reports_of(f"{case.study}.2")
    assert [(one.PatientID, one.AccessionNumber) for one in (first, second)] == [
        (case.ours, "ACC-0815"),
        (case.theirs, "ACC-B"),
    ]
    assert numbers(first, "MAYO") < numbers(second, "MAYO")


def test_retention_of_one_part_of_a_split_study_leaves_the_other_its_pixels(node, case):
    node.push(case.still(), case.still(PatientID="", **OTHER_PERSON))
    node.reaches("held", case.study)
    part = split(node, case.study, "--patient-name", "quitte^bodo")
    node.reaches("delivered", case.study)
    node.reaches("held", part, "no Patient ID")
    apply_retention(node.store, Storage(keep_days=0))
    node.succeeds("reconcile", part, "--patient-id", case.theirs, "--reason", "per day list")
    node.reaches("delivered", part)


@pytest.mark.parametrize("series", ["1.2.3.1", "1.2.3.2"])
def test_a_picture_under_a_known_instance_uid_drops_none(node, case, series):
    severe = case.still()
    (grade,) = numbers(delivered(node, severe), "MAYO")
    report = delivered(node, case.still(MILD, SOPInstanceUID=severe.SOPInstanceUID, SeriesInstanceUID=series))
    assert (report.InstanceNumber, numbers(report, "MAYO")) == (2, [grade])
    assert severe.SOPInstanceUID in text_of(report)
    assert numbers(delivered(node, severe), "MAYO") == [grade]
    assert grade >= 2


def test_a_picture_that_retention_deleted_is_named_if_another_takes_its_uid(node, case):
    delivered(node, severe := case.still())
    apply_retention(node.store, Storage(keep_days=0))
    report = delivered(node, case.still(MILD, SOPInstanceUID=severe.SOPInstanceUID))
    assert (report.CompletionFlag, "retention had deleted it" in text_of(report)) == ("PARTIAL", True)
    report = delivered(node, severe)
    assert (report.CompletionFlag, numbers(report, "MAYO")[0] >= 2) == ("COMPLETE", True)


def test_a_header_that_is_changed_back_counts_again(node, case):
    first = case.still()
    changed = case.still(SOPInstanceUID=first.SOPInstanceUID, AccessionNumber="TYPO")
    node.push(case.still(MILD), first, changed)
    node.reaches("held", case.study, "accession number")
    assert delivered(node, first).AccessionNumber == "ACC-0815"


@pytest.mark.parametrize("is_same_patient", [True, False])
def test_a_parked_retraction_never_has_the_last_word(node, case, is_same_patient):
    delivered(node, case.still())
    node.ehr.code_for = lambda message: b"AE" if b"RETRACTED" in message else b"AA"
    node.succeeds("retract", case.study, "--reason", "in doubt")
    node.reaches("parked", case.study)
    patient = case.ours if is_same_patient else case.theirs
    node.succeeds(*case.reconcile(patient, "--all-objects"))
    wait_for(lambda: len(node.messages_of(case.study)) == 4)
    node.reaches("delivered" if is_same_patient else "parked", case.study)
    node.ehr.code_for = lambda message: b"AA"
    node.command("retry", case.study)
    node.reaches("delivered", case.study)
    afterwards = [] if is_same_patient else [(case.ours, "C"), (patient, "R")]
    assert statuses(node, case.study)[3:] == [(patient, "R"), *afterwards]
    control_ids = [message["MSH.F10"] for message in node.messages_of(case.study)[3:]]
    assert len(set(control_ids)) == len(control_ids)  # Or the EHR would drop the last as a repeat.
