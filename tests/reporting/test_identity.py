import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from reporting.companions import key_object_selection
from reporting.identity import IdentityError, Patient, agreed_patient
from reporting.order import Order, agreed_order
from reporting.oru import observation_result
from reporting.oru_settings import OruSettings
from reporting.ownership import is_dicom_of, is_oru_of
from reporting.sr import structured_report
from tests.support.node import parse
from tests.support.objects import still
from tests.support.reports import read_sr, report_on


def agreed(*changes):
    return agreed_patient(Patient.of(still(**change)) for change in changes)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"PatientID": ""}, "no Patient ID"),
        ({"PatientID": None}, "no Patient ID"),
        ({"PatientID": "pid-4711"}, "Patient ID"),
        ({"PatientName": "Zwetschke^Otto"}, "name"),
        ({"PatientBirthDate": "19610302"}, "birth date"),
        ({"IssuerOfPatientID": "SOUTH"}, "issuer"),
    ],
)
def test_any_doubt_holds_the_result_without_quoting_the_patient(change, named):
    with pytest.raises(IdentityError, match=named) as raised:
        agreed({"IssuerOfPatientID": "NORTH"}, change)
    assert "4711" not in str(raised.value)


def test_spelling_and_gaps_are_not_disagreement():
    patient = agreed({"PatientBirthDate": ""}, {"PatientName": "ZWETSCHKE^OTTILIE^^"}, {"PatientName": None})
    assert (patient.name, patient.birth_date) == ("Zwetschke^Ottilie", "19610203")


def test_the_headers_issuer_wins_over_the_callers():
    assert Patient.of(still(IssuerOfPatientID="NORTH"), "SOUTH").issuer == "NORTH"
    assert Patient.of(still(), "SOUTH").issuer == "SOUTH"


@pytest.mark.parametrize(
    ("written", "read"), [("1961-02-03", "19610203"), ("00000000", ""), ("03.02.1961", ""), ("19610230", "")]
)
def test_a_birth_date_is_never_guessed(written, read):
    assert Patient.of(still(PatientBirthDate=written)).birth_date == read


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"AccessionNumber": "OTHER"}, "accession number"),
        ({"AdmissionID": "OTHER"}, "Admission ID"),
        ({"AccessionNumber": "", "StudyDate": "20260108"}, "study date"),
        ({"StudyDate": "20260106", "StudyTime": "200000"}, "study date"),
        ({"StudyDate": "20260106", "StudyTime": ""}, "study date"),
    ],
)
def test_two_visits_under_one_study_uid_hold_the_result(change, named):
    with pytest.raises(IdentityError, match=named):
        agreed_order([Order.of(still(AdmissionID="ONE", StudyTime="2350")), Order.of(still(**change))])


def test_gaps_and_midnight_do_not_make_two_visits():
    before, after = still(AccessionNumber="", StudyTime="2350"), still(StudyDate="20260106", StudyTime="0010")
    order = agreed_order(map(Order.of, (before, after)))
    assert (order.accession_number, order.date, order.time) == ("ACC-0815", "20260105", "2350")


def test_a_backslash_in_a_name_stays_text():
    report = report_on(still(PatientName="O\\Brien^Sean"))
    assert Patient.of(read_sr(report)).name == "O\\Brien^Sean"
    assert parse(observation_result(report, OruSettings()))["PID.F5.R1.C1"] == "O\\Brien"


texts = st.text("aZü山 ^=\\|&~\t\r'0", min_size=1, max_size=8)


@settings(max_examples=40)
@given(texts, texts, texts)
@example("0 \\ ", "0 \\", "0")
def test_a_document_is_its_own_reports_and_no_other_patients(patient_id, issuer, name):
    dataset = still(PatientID=f"{patient_id}1", IssuerOfPatientID=issuer, PatientName=name)
    report = report_on(dataset)
    dataset.PatientID = f"{patient_id}2"
    other = report_on(dataset)
    for kind, content in {"sr": structured_report(report), "key-images": key_object_selection(report)}.items():
        assert (is_dicom_of(report, kind, content), is_dicom_of(other, kind, content)) == (True, False)
    message = observation_result(report, OruSettings())
    assert (is_oru_of(report, OruSettings(), "", message), is_oru_of(other, OruSettings(), "", message)) == (
        True,
        False,
    )
