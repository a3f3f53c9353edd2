import csv
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

from analyzers.datasets.manifest import read_manifest
from analyzers.findings import Site
from analyzers.mayo.tuned_recipe import LABELS
from analyzers.media.pictures import read_picture
from analyzers.media.text_reader import TextReader
from analyzers.models.folder import ModelChoice, load_model
from dicom_node.admin.retention import apply_retention
from dicom_node.config.settings import Storage
from tests.support import objects
from tests.support.console import OVERALL, as_fields, logged_in, with_console
from tests.support.findings import captioned, held
from tests.support.node import parse, wait_for
from tests.support.postgres import on_both_databases
from tests.support.reports import numbers, observations, text_of
from tests.support.requirements import real


def statuses(node):
    return [parse(message)["OBR.F25"] for message in node.ehr.messages]


def colitis():
    return objects.load(real("colitis", 1, mayo="3")[0], (352, 288))


def test_a_held_destination_gets_only_signed_versions_and_a_late_object_replaces_none(node):
    with_console(node, ehr={"hold_until_signed": True}).push(objects.still(colitis()))
    node.reaches("unsigned", saying="ehr")
    apply_retention(node.store, Storage(keep_days=0))
    assert "must be signed" in node.command("resend", "1", "--to", "ehr").stderr
    assert (len(node.pacs.reports), node.ehr.messages, len(node.stored_files())) == (1, [], 1)

    client = logged_in(node)
    client.sign(comment="Seen | checked")
    node.reaches("delivered")
    (final,) = map(parse, node.ehr.messages)
    assert (final["OBR.F25"], str(final.segment("OBR")[32])) == ("F", "clinician&Clinician&Test")
    assert "K51" in str(observations(final, "SUGGESTION")[0][5])
    assert "Nothing differs" in client.sign(comment="Seen | checked").text

    node.push(objects.still(colitis()))
    node.reaches("outdated")
    assert "outdated" in node.command("status", "--attention").stdout
    assert "must be signed" in node.command("resend", "1").stderr
    assert (len(node.pacs.reports), statuses(node)) == (2, ["F"])
    client.sign(decisions={OVERALL: "to-1"})
    node.reaches("delivered")
    assert statuses(node) == ["F", "C"]
    assert node.pacs.reports[1].SOPInstanceUID in str(node.pacs.reports[2].PredecessorDocumentsSequence[0])
    assert "0 of 1" in client.get("/agreement").text

    node.command("retract", "1", "--reason", "wrong patient")
    node.reaches("retracted")
    assert (node.pacs.reports[3].VerificationFlag, statuses(node)[2]) == ("UNVERIFIED", "C")
    assert "No study of a patient" in client.get("/agreement").text
    assert "no result to sign" in client.sign(version="5").text


@on_both_databases
def test_of_two_who_sign_at_once_one_is_told(running_node):
    node = running_node
    node.push(objects.still(colitis()))
    node.reaches("delivered")
    clients = [logged_in(node, name) for name in ("first", "second")]
    forms = [client.get("/studies/1").fields() | as_fields({OVERALL: f"to-{n}"}) for n, client in enumerate(clients)]
    with ThreadPoolExecutor(2) as pool:
        pages = list(pool.map(lambda client, form: client.post("/studies/1/sign", form), clients, forms))
    assert sorted(page.status for page in pages) == [200, 409]
    node.reaches("delivered")
    assert statuses(node) == ["R", "F"]
    assert numbers(node.pacs.reports[1], "MAYO") == [[page.status for page in pages].index(200)]
    assert "The model's answer was: Mayo 3" in text_of(node.pacs.reports[1])
    assert clients[0].get("/agreement").status == clients[0].get("/deliveries").status == 200


def test_segments_are_set_signed_and_exported_without_the_patient(running_node, tmp_path):
    node = running_node
    healthy = objects.load(real("findings", 1, finding="bbps-2-3")[0], (352, 288))
    severe = objects.load(real("colitis", 4, mayo="3")[1], (352, 288))
    frames = held(captioned(healthy, "ZWETSCHKE"), 10) + held(captioned(severe, "ZWETSCHKE"), 10)
    node.push(objects.film(frames))
    node.reaches("delivered")
    client = logged_in(node)
    times = {"start-1": "0", "segment-1": "cecum", "start-2": "0:10", "segment-2": "rectum"}
    fields = client.get("/studies/1").fields()
    assert "Row 2: " in client.post("/studies/1/recompute", fields | times | {"start-2": "soon"}).text
    client.post("/studies/1/recompute", fields | times)
    wait_for(lambda: len(node.pacs.reports) == 2)
    assert client.post("/studies/1/sign", fields).status == 409
    assert 'value="0:10"' in client.get("/studies/1").text
    rectum = "mayo.subscore.rectum"
    assert "correct one of the two" in client.sign(decisions={OVERALL: "to-1", rectum: "to-2"}).text
    assert client.sign(decisions={OVERALL: "accept", rectum: "to-2"}).status == 200

    assert node.command("export", "--out", tmp_path / "export").returncode == 0
    rows = read_manifest(tmp_path / "export/mayo.csv", LABELS)
    assert [(row.segment, row.label) for row in rows] == [(Site.CECUM, "0"), (Site.RECTUM, "2")]
    with (tmp_path / "export/diagnosis.csv").open() as file:
        assert {row["label"] for row in csv.DictReader(file)} == {"K51"}
    listed = (tmp_path / "export/mayo.csv").read_text()
    assert not any(secret in listed for secret in ("4711", "1.2.3", "0815"))
    assert "ZWETSCHKE" in TextReader(str).read(frames[0])
    read = "".join(line for row in rows for line in TextReader(str).read(read_picture(row.file)))
    assert [sign for sign in read if sign.isascii() and sign.isalnum()] == []  # Black bars can read as a Chinese sign.


def test_an_installed_model_serves_the_next_study_until_it_is_rolled_back(node, tmp_path):
    folder = shutil.copytree(ModelChoice().readability, tmp_path / "strict")
    card = json.loads((file := folder / "configs/metadata.json").read_text())
    file.write_text(json.dumps(card | {"name": "strict", "settings": {"threshold": 1.1}}))
    digest = load_model(folder).identity.sha256
    assert node.start().command("models", "install", folder).returncode == 0
    shutil.rmtree(folder)
    node.push(objects.still(colitis()))
    node.reaches("delivered")
    assert digest in (node.folder_of("1.2.3") / "findings.json").read_text()
    assert node.command("models", "rollback", "readability").returncode == 0
    node.command("reanalyze", "1")
    node.reaches("delivered")
    assert [numbers(report, "MAYO") for report in node.pacs.reports] == [[], [3]]
    assert "no model is installed" in node.command("models", "rollback", "readability").stderr
