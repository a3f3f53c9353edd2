import json
import subprocess
import sys

import pytest
from PIL import Image
from pydicom import dcmread, uid

from dicom_node.config.settings import load_config
from dicom_node.demo.peers import free_port
from dicom_node.errors import ConfigError
from tests.support import files, objects
from tests.support.node import endonode, parse
from tests.support.reports import numbers, text_of

PACS = '[[destinations]]\nname = "pacs"\nkind = "dicom"\nae_title = "PACS"\nhost = "h"\nport = 1\n'


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("data_dir = ", "not valid TOML"),
        ("", "data_dir: this setting is required"),
        ('data_dir = "d"\n[dicom]\nprot = 1', "dicom.prot: no such setting"),
        ('data_dir = "d"\n[dicom]\nport = 70000', "dicom.port"),
        ('data_dir = "d"\n[dicom]\nae_title = "SEVENTEEN-LETTERS"', "1 to 16"),
        ('data_dir = "d"\n[dicom]\nhost = "0.0.0.0"', "dicom.callers"),
        ('data_dir = "d"\n' + PACS * 2, "same name"),
        ('data_dir = "d"\n' + PACS.replace("dicom", "ftp"), "destinations[1]"),
        ('data_dir = "d"\n[[rules]]\nanalyzers = ["mayonnaise"]', "rules[1].analyzers[1]"),
    ],
)
def test_a_bad_config_is_named(tmp_path, text, named):
    (tmp_path / "node.toml").write_text(text)
    with pytest.raises(ConfigError) as raised:
        load_config(tmp_path / "node.toml")
    assert named in str(raised.value)


def test_paths_start_at_the_configs_folder_even_as_notepad_saves_it(tmp_path):
    (tmp_path / "node.toml").write_bytes(b'\xef\xbb\xbfdata_dir = "d"\r\n[models]\r\nmayo = "m"\r\n')
    config = load_config(tmp_path / "node.toml")
    assert (config.data_dir, config.models.mayo, config.dicom.host) == (tmp_path / "d", tmp_path / "m", "127.0.0.1")


@pytest.mark.parametrize(
    "arguments",
    [
        ["serve", "--config", "missing.toml"],
        ["analyze", "missing.mp4", "--out", "out"],
        ["analyze", "notes.txt", "--out", "out"],
        ["analyze", "a.png", "--out", "out", "--birth-date", "01/02/1961"],
        ["analyze", "a.png", "--out", "notes.txt"],
        ["send", "a.png", "--port", free_port()],
    ],
)
def test_a_mistake_gets_one_line_and_a_failing_exit(tmp_path, arguments):
    (tmp_path / "notes.txt").write_text("notes")
    Image.fromarray(objects.drawn_colon()).save(tmp_path / "a.png")
    done = endonode(*arguments, cwd=tmp_path)
    assert done.returncode == 1
    assert [line[:7] for line in done.stderr.splitlines() if not line.endswith("%")] == ["error: "]


def test_analyze_groups_by_study_and_one_bad_file_stops_no_other(tmp_path):
    objects.save(objects.still(), tmp_path / "in")
    objects.save(objects.still(), tmp_path / "in" / "deeper")
    cut = objects.save(objects.still(StudyInstanceUID="1.2.4"), tmp_path / "in")
    cut.write_bytes(cut.read_bytes()[:9999])
    for patient in "AB":
        objects.save(objects.still(StudyInstanceUID="1.2.5", PatientID=patient), tmp_path / "in")
    objects.save(objects.still(StudyInstanceUID="../up"), tmp_path / "in")
    (tmp_path / "in" / "readme.txt").write_text("passed over")
    (tmp_path / "junk.dcm").write_bytes(b"\0" * 128 + b"DICMjunk")
    done = endonode("analyze", tmp_path / "in", tmp_path / "junk.dcm", "--out", tmp_path / "out")
    assert (done.returncode, "Traceback" in done.stderr, done.stderr.count("error: ")) == (1, False, 3)
    good, truncated, held = (json.loads((tmp_path / f"out/1.2.{n}/findings.json").read_text()) for n in (3, 4, 5))
    assert (good["examination"], good["findings"][0]["site"], good["problems"]) == ("colonoscopy", "overall", [])
    assert numbers(dcmread(tmp_path / "out/1.2.3/sr.dcm"), "MAYO") == [good["findings"][0]["value"]]
    assert (tmp_path / "out/1.2.3" / good["findings"][0]["evidence"][0]["overlay"]).exists()
    assert (truncated["findings"][0]["value"], "truncated" in truncated["problems"][0]["reason"]) == (None, True)
    assert b"INCOMPLETE" in (tmp_path / "out/1.2.4/oru.hl7").read_bytes()
    assert "disagree" in held["held"]
    assert not {"sr.dcm", "oru.hl7"} & {path.name for path in (tmp_path / "out/1.2.5").iterdir()}
    assert len(list((tmp_path / "out").iterdir())) == 4


@pytest.fixture
def plain_files(tmp_path):
    (folder := tmp_path / "plain").mkdir()
    Image.fromarray(objects.drawn_colon()).save(folder / "A.JPG")
    (folder / "b.mp4").write_bytes(objects.encode([objects.drawn_colon()] * 6))
    (folder / "c.avi").write_bytes(objects.encode([objects.drawn_colon()] * 6, codec="mpeg4", container="avi"))
    return folder


def test_plain_files_are_anonymous_unless_named(plain_files, tmp_path):
    for out, options in (("anonymous", []), ("named", ["--patient-id", "P-1", "--patient-name", "Müller^Jörg"])):
        assert endonode("analyze", plain_files, "--out", tmp_path / out, *options).returncode == 0
    (anonymous,), (named,) = ((tmp_path / out).glob("*/oru.hl7") for out in ("anonymous", "named"))
    assert parse(anonymous.read_bytes())["PID.F3"].startswith("ANONYMOUS-")
    assert str(parse(named.read_bytes()).segment("PID")[5]) == "Müller^Jörg"
    assert anonymous.parent.name != named.parent.name


def test_send_wraps_plain_files_and_transcodes_what_dicom_cannot_carry(running_node, plain_files):
    node = running_node
    done = node.command("send", plain_files, "--patient-id", "P-1")
    node.reaches("delivered", done.stdout.split()[-1])
    syntaxes = sorted(dcmread(path).file_meta.TransferSyntaxUID for path in node.stored_files())
    assert syntaxes == [uid.ExplicitVRLittleEndian, uid.MPEG4HP41, uid.MPEG4HP41]
    assert (node.pacs.reports[0].PatientID, "INCOMPLETE" in text_of(node.pacs.reports[0])) == ("P-1", False)


def test_a_wmv_beside_a_still_is_graded_and_a_file_that_is_not_read_is_named(tmp_path):
    blank = {"a.jpg": objects.jpeg(files.flat()), "notes.txt": b"text"}
    severe = files.video([objects.drawn_colon()] * 3, "asf", "wmv2")
    files.write(tmp_path, {"a.zip": files.zipped(blank | {"b.wmv": severe}), "b.zip": files.zipped(blank)})
    files.write(tmp_path / "c", {"a.jpg": objects.jpeg(files.flat(9)), "b.heic": files.HEIC})
    done = endonode("analyze", "a.zip", "b.zip", "c", "--out", "out", cwd=tmp_path)
    assert (done.returncode, done.stderr.count("error: "), done.stderr.count("notes.txt: it is text")) == (1, 1, 2)
    assert "b.heic: it is a HEIF picture" in done.stderr
    outcomes = {
        (
            json.loads((folder / "findings.json").read_text())["findings"][0]["value"],
            b"INCOMPLETE" in (folder / "oru.hl7").read_bytes(),
            "INCOMPLETE" in text_of(dcmread(folder / "sr.dcm")),
        )
        for folder in (tmp_path / "out").iterdir()
    }
    assert outcomes == {(2, False, False), (None, False, False), (None, True, True)}


def test_the_result_of_a_sent_study_says_which_files_could_not_be_read(running_node, tmp_path):
    node = running_node
    clip = files.video([objects.drawn_colon()] * 9, "avi", "mjpeg")
    contents = {"a.jpg": objects.jpeg(objects.drawn_colon()), "b.avi": clip[:-9999], "c.mp4": b"", "d": files.HEIC}
    done = node.command("send", files.write(tmp_path / "in", contents), "--patient-id", "P-1")
    assert (done.returncode, done.stderr.count("error: ")) == (1, 3)
    node.reaches("delivered", done.stdout.split()[-1])
    report = text_of(node.pacs.reports[0])
    assert all(words in report for words in ("INCOMPLETE: 3 objects", "HEIF", "the video is truncated"))


def test_the_demo_returns_a_graded_study_marked_as_synthetic(tmp_path):
    done = endonode("demo", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    (report,), (message,) = tmp_path.glob("*/pacs-received-1.dcm"), tmp_path.glob("*/ehr-received-1.hl7")
    assert numbers(dcmread(report), "MAYO")
    assert "SYNTHETIC STUDY" in text_of(dcmread(report))
    assert parse(message.read_bytes())["MSH.F11"] == "T"
    assert done.stdout.count("Mayo endoscopic subscore (overall): Mayo") == 2


def test_models_are_listed_and_fetched_for_an_offline_site(tmp_path, monkeypatch):
    assert "starter-mayo" in endonode("models").stdout
    assert endonode("models", "fetch", "--to", tmp_path).returncode == 0
    monkeypatch.setenv("ENDONODE_ENCODER_DIR", str(tmp_path))
    assert str(tmp_path) in endonode("models", "fetch").stdout
    next(tmp_path.glob("*.safetensors")).write_bytes(b"tampered")
    assert "is not the expected" in endonode("models", "fetch").stderr


@pytest.mark.parametrize("command", ["--help", "status", "send", "models"])
def test_quick_commands_never_import_torch(node, plain_files, command):
    arguments = {"--help": [], "send": [plain_files / "A.JPG", "--config", node.config]}.get(
        command, ["--config", node.config]
    )
    node.configure()
    line = [sys.executable, "-X", "importtime", "-m", "dicom_node", command, *arguments]
    imported = {
        line.split("|")[-1].strip() for line in subprocess.run(line, capture_output=True, text=True).stderr.splitlines()
    }
    assert "dicom_node.cli" in imported
    assert not imported & {"torch", "openvino"}
