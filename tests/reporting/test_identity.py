import pytest

from reporting.identity import IdentityError, Patient, agreed_patient
from tests.support.objects import still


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
