from dataclasses import replace

import pytest
from hl7apy.consts import VALIDATION_LEVEL
from hl7apy.parser import parse_message
from hypothesis import example, given, settings
from hypothesis import strategies as st

from analyzers.findings import Problem
from reporting.context import without_control_characters
from reporting.identity import Patient
from reporting.oru import CharacterSetError, observation_result
from reporting.oru_settings import OruSettings
from tests.support import objects
from tests.support.node import parse
from tests.support.reports import not_assessable, observations, report_on

DEFAULTS = OruSettings()
REPORT = report_on(objects.still(IssuerOfPatientID="NORTH", PatientName="Zwetschke^Ottilie^M^Dr^Jr"))


def named(name):
    return replace(REPORT, context=replace(REPORT.context, patient=Patient(id="1", name=name)))


def test_the_fields_that_an_ehr_files_by():
    message = parse(observation_result(REPORT, DEFAULTS))
    header, patient, order = (message.segment(name) for name in ("MSH", "PID", "OBR"))
    assert [str(header[position]) for position in (9, 11, 12)] == ["ORU^R01^ORU_R01", "P", "2.5.1"]
    assert len(str(header[10])) == 20
    assert [str(patient[n]) for n in (3, 5, 7, 8)] == ["PID-4711^^^NORTH", "Zwetschke^Ottilie^M^Jr^Dr", "19610203", "F"]
    assert [str(order[position]) for position in (7, 18, 25)] == [
        f"20260105091500{REPORT.context.utc_offset}",
        "ACC-0815",
        "R",
    ]
    assert str(observations(message, "113014")[0][5]) == "1.2.3"
    assert [(str(obx[2]), str(obx[5]).split("^")[0], str(obx[11])) for obx in observations(message, "MAYO")] == [
        ("CE", "MAYO2", "R"),
        ("NM", "2", "R"),
    ]


def test_the_structure_is_that_of_the_standard():
    text = observation_result(REPORT, DEFAULTS).decode()
    assert parse_message(text, VALIDATION_LEVEL.TOLERANT).validate()


def test_a_new_version_keeps_the_filler_number_and_changes_the_control_id():
    first, second = (parse(observation_result(report, DEFAULTS)) for report in (REPORT, replace(REPORT, uid="1.2.4")))
    assert first.segment("OBR")[3] == second.segment("OBR")[3]
    assert first.segment("MSH")[10] != second.segment("MSH")[10]


def test_not_assessable_is_never_a_number_and_an_unread_object_is_stated():
    report = report_on(objects.still(), [not_assessable()], [Problem(sop_instance_uid="1.2.9", reason="it is cut")])
    message = parse(observation_result(report, DEFAULTS))
    assert [str(obx[5]) for obx in observations(message, "MAYO")] == ["NOTASSESSABLE^Not assessable^99ENDONODE"]
    assert "INCOMPLETE" in str(message)


@settings(max_examples=60)
@given(st.text(st.sampled_from(list("|^&~\\\r\n\x0b\x1cFSTREHNX.br0Dü山")), min_size=1, max_size=12))
@example("\\F\\")
@example("\\.br\\")
@example("O&B\rOBX|9|NM")
def test_any_text_stays_text(text):
    text = f"<{text}>"
    context = replace(REPORT.context, patient=Patient(id=text, issuer=text), accession_number=text)
    message = parse(observation_result(replace(REPORT, context=context, retraction=text), DEFAULTS))
    expected = without_control_characters(text)
    assert [message[key] for key in ("PID.F3.R1.C1", "PID.F3.R1.C4", "OBR.F18")] == [expected] * 3
    assert message["OBX3.F5"] == f"Reason: {expected}"
    assert [str(segment[0]) for segment in message] == ["MSH", "PID", "PV1", "OBR", "TQ1", "OBX", "OBX", "OBX"]


@pytest.mark.parametrize(("character_set", "declared"), [("latin-1", "8859/1"), ("utf-8", "UNICODE UTF-8")])
def test_the_declared_character_set_is_the_one_used(character_set, declared):
    message = parse(observation_result(named("Müller^Jörg"), OruSettings(character_set=character_set)), character_set)
    assert (str(message.segment("PID")[5]), str(message.segment("MSH")[18])) == ("Müller^Jörg", declared)


def test_a_name_that_the_receiver_cannot_take_is_never_altered():
    with pytest.raises(CharacterSetError):
        observation_result(named("山田^太郎"), OruSettings(character_set="latin-1"))
