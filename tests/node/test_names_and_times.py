"""A name is decoded only by a stated character set, and every time has the offset of the node's zone."""

import os

import pytest
from pydicom import Dataset

from analyzers.media.character_sets import use_character_set
from analyzers.media.header import read_header
from dicom_node.config.settings import load_config
from dicom_node.errors import ConfigError
from reporting.identity import IdentityError, Patient, agreed_patient
from reporting.order import Order
from tests.support import objects
from tests.support.node import endonode, parse
from tests.support.postgres import on_both_databases

PLACE = b"#" * 40


def written(folder, name, declared=None, **attributes):
    """A file with these very bytes as the patient's name, or wherever `attributes` have the PLACE."""
    dataset = objects.still(**{"PatientName": PLACE.decode()} | attributes)
    if declared:
        dataset.SpecificCharacterSet = "$" * 40
    path = objects.save(dataset, folder)
    content = path.read_bytes().replace(PLACE, name.ljust(40), 1)
    path.write_bytes(content.replace(b"$" * 40, declared.encode().ljust(40), 1) if declared else content)
    return path


def name_in(path, stated=""):
    return agreed_patient([Patient.of(use_character_set(read_header(path), stated))]).name


@pytest.mark.parametrize(
    ("name", "declared", "stated", "right"),
    [
        (b"\xa6imek^\xbduvre", "ISO_IR 203", "", "Šimek^œuvre"),
        (b"\x1b-b\xa6imek^\x1b-b\xb4ofie", "\\ISO 2022 IR 203", "", "Šimek^Žofie"),
        (b"Zhang^Dong=\x1b$)A\xd5\xc5^\x1b$)A\xb6\xab", "\\ISO 2022 IR 58", "", "Zhang^Dong=张^东"),
        (b"\xd5\xc5^\xb6\xab", "ISO 2022 IR 58", "", "张^东"),
        (b"=\x1b$B;3ED\x1b(B^\x1b$BB@O:\x1b(B", "\\ISO 2022 IR 87", "", "=山田^太郎"),
        (b"=\x1b$)C\xfb\xf3^\x1b$)C\xd1\xce", "\\ISO 2022 IR 149", "", "=洪^吉"),
        ("乗^乛".encode("gbk"), "GBK", "", "乗^乛"),
        (b"M\xfcller", "ISO IR 100", "ISO_IR 192", "Müller"),
        ("Müller".encode(), None, "ISO_IR 192", "Müller"),
        ("Müller".encode(), "ISO_IR 100", "utf-8", "Müller"),
        ("测试".encode("gbk"), None, "GBK", "测试"),
        (b"\x8aimek", "ISO_IR 6", "windows-1252", "Šimek"),
        (b"Miller", "NO SUCH SET", "", "Miller"),
    ],
)
def test_a_name_is_read_by_the_declared_or_else_the_stated_character_set(tmp_path, name, declared, stated, right):
    assert name_in(written(tmp_path, name, declared), stated) == right


@pytest.mark.parametrize(
    ("name", "declared"),
    [
        ("Müller".encode(), None),
        (b"M\xfcller", None),
        (b"M\xfcller", "ISO_IR 6"),
        (b"M\xfcller", "NO SUCH SET"),
        (b"M\xfcller", "ISO_IR 192"),
        (b"M\xfcller", "\\ISO 2022 IR 87"),
        ("Müller".encode(), "ISO_IR 100"),
        (b"\x8aimek", "ISO_IR 100"),
        ("测试".encode("gbk"), None),
        (b"\x1b$B;3ED\x1b(B", None),
    ],
)
def test_a_name_that_would_have_to_be_guessed_is_held(tmp_path, name, declared):
    with pytest.raises(IdentityError, match="character set"):
        name_in(written(tmp_path, name, declared))


@pytest.mark.parametrize("has_undefined_length", [False, True])
def test_other_text_is_left_out_rather_than_garbled(tmp_path, has_undefined_length):
    code = Dataset()
    code.CodeValue, code.CodingSchemeDesignator, code.CodeMeaning = "1", "99X", PLACE.decode()
    dataset = objects.still(ProcedureCodeSequence=[code])
    dataset["ProcedureCodeSequence"].is_undefined_length = has_undefined_length
    path = objects.save(dataset, tmp_path)
    path.write_bytes(path.read_bytes().replace(PLACE, "Ösophagus".encode().ljust(40)))
    assert Order.of(use_character_set(read_header(path))).procedure is None
    assert Order.of(use_character_set(read_header(path), "utf-8")).procedure == ("1", "99X", "Ösophagus")


@on_both_databases
def test_a_held_name_goes_out_once_its_caller_has_a_character_set(node):
    def study(uid):
        name = "Müller^Jörg".encode()
        return objects.still(StudyInstanceUID=uid, PatientName=name, ReferringPhysicianName=name)

    node.start().push(study("1.1"), study("1.2"))
    for uid in ("1.1", "1.2"):
        node.reaches("held", uid, "character set")
    assert node.ehr.messages == []
    node.kill()
    node.configure(dicom={"callers": [{"ae_title": "SCOPE", "character_set": "ISO_IR 192"}]}).start()
    node.succeeds("reanalyze", "1.1")
    node.push(study("1.2"), study("1.3"))
    for uid in ("1.1", "1.2", "1.3"):
        node.reaches("delivered", uid)
        (report,), (message,) = node.reports_of(uid), node.messages_of(uid)
        assert report.PatientName == report.ReferringPhysicianName == str(message.segment("PID")[5]) == "Müller^Jörg"


def test_analyze_holds_such_a_name_too_until_its_character_set_is_stated(tmp_path):
    path, out = written(tmp_path, b"M\xfcller"), tmp_path / "out"
    held = endonode("analyze", path, "--out", out)
    assert (held.returncode, "character set" in held.stderr, list(out.glob("*/oru.hl7"))) == (1, True, [])
    assert endonode("analyze", path, "--out", out, "--character-set", "ISO_IR 100").returncode == 0
    assert parse((out / "1.2.3/oru.hl7").read_bytes())["PID.F5"] == "Müller"


def test_every_time_has_the_offset_of_its_own_day_in_the_nodes_zone(node):
    node.configure(time_zone="Australia/Adelaide").start(env=os.environ | {"TZ": "UTC"})
    studies = {"1.1": ("20260105", None), "1.2": ("20260705", None), "1.3": ("20260705", "-0500")}
    for uid, (date, offset) in studies.items():
        node.push(objects.still(StudyInstanceUID=uid, StudyDate=date, TimezoneOffsetFromUTC=offset))
        node.reaches("delivered", uid)
    messages = [node.messages_of(uid)[0] for uid in studies]
    assert [one["OBR.F7"] for one in messages] == ["20260105091500+1030", "20260705091500+0930", "20260705091500-0500"]
    assert {one[field][14:] for one in messages for field in ("MSH.F7", "OBR.F22")} <= {"+1030", "+0930"}
    assert [report.TimezoneOffsetFromUTC for report in node.pacs.reports] == ["+1030", "+0930", "-0500"]


@pytest.mark.parametrize(
    "setting",
    [
        'time_zone = "Europe/Atlantis"',
        'time_zone = "../../../etc/passwd"',
        'dicom.callers = [{ae_title = "A", character_set = "Atlantean"}]',
        'dicom.callers = [{ae_title = "A", character_set = "utf-16"}]',
    ],
)
def test_an_unknown_zone_or_character_set_is_refused(tmp_path, setting):
    (tmp_path / "node.toml").write_text(f'data_dir = "d"\n{setting}')
    with pytest.raises(ConfigError, match=r"is not a (time zone|character set)"):
        load_config(tmp_path / "node.toml")
