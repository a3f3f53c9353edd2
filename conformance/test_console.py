"""A clinician in Chromium, with Orthanc as the PACS."""

import io
import os

import pytest
from playwright.sync_api import expect, sync_playwright
from pydicom import dcmread

from conformance.validators import dciodvfy_errors, sr_errors
from tests.support import objects
from tests.support.console import OVERALL, PASSWORD, logged_in, with_console
from tests.support.findings import SIZE, held
from tests.support.node import parse
from tests.support.reports import numbers
from tests.support.requirements import program, real


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        options = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(
            executable_path=program("chromium"), args=options, chromium_sandbox=False, env=dict(os.environ)
        )
        expect.set_options(timeout=90_000)
        yield browser.new_page()
        browser.close()


def test_a_clinician_corrects_a_grade_and_signs_and_then_tries_an_upload(node, orthanc, page, tmp_path):
    pictures = [objects.load(real("colitis", 1, mayo=grade)[0], SIZE) for grade in "13"]
    with_console(node, pacs={"port": orthanc.port}).push(objects.film(held(pictures[0], 5) + held(pictures[1], 15)))
    node.command("users", "add", "doctor", "--role=clinician", "--full-name=Doctor^Test", input=PASSWORD)
    node.reaches("delivered")
    requests, complaints, base = [], [], f"http://127.0.0.1:{node.console_port}/"
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)

    page.goto(base)
    page.get_by_label("User name").fill("doctor")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Zwetschke, Ottilie").press("Enter")
    expect(page.locator(".lead")).to_contain_text("Mayo 3")
    evidence = page.locator(".evidence img").first
    marked = evidence.get_attribute("src")
    page.get_by_role("switch").press("Space")
    expect(evidence).not_to_have_attribute("src", marked)
    page.get_by_role("slider").press("Home")
    expect(page.locator("figcaption")).to_contain_text("0:0")
    page.locator(".chart").click(position={"x": page.locator(".chart").bounding_box()["width"] - 5, "y": 30})
    expect(page.locator("figcaption")).to_contain_text("0:1")
    expect(page.locator(".timeline img")).not_to_have_js_property("naturalWidth", 0)
    page.get_by_label("Mayo endoscopic subscore (overall)").select_option(label="Correct to: Mayo 2, moderate")
    page.get_by_role("button", name="Sign as").press("Enter")
    expect(page.locator(".verdict")).to_contain_text("FINAL: reviewed and signed by Doctor, Test")
    node.reaches("delivered")

    first, signed = sorted(
        (dcmread(io.BytesIO(file)) for file in orthanc.reports_of("1.2.3")), key=lambda sr: sr.InstanceNumber
    )
    assert (signed.VerificationFlag, signed.PreliminaryFlag, numbers(signed, "MAYO")) == ("VERIFIED", "FINAL", [2])
    assert (first.VerificationFlag, numbers(first, "MAYO")) == ("UNVERIFIED", [3])
    assert signed.VerifyingObserverSequence[0].VerifyingObserverName == "Doctor^Test"
    assert first.SOPInstanceUID in str(signed.PredecessorDocumentsSequence[0])
    assert [parse(message)["OBR.F25"] for message in node.ehr.messages] == ["R", "F"]
    assert len(orthanc.find("Study")) == 1
    stored = orthanc.find("Instance")
    assert len(stored) == 8
    for identifier in stored:
        (path := tmp_path / "stored.dcm").write_bytes(orthanc.request(f"/instances/{identifier}/file"))
        assert (sr_errors if dcmread(path).SOPInstanceUID == signed.SOPInstanceUID else dciodvfy_errors)(path) == []

    for name, content in {"broken.jpg": b"no picture", "good.jpg": objects.jpeg(pictures[1])}.items():
        (tmp_path / name).write_bytes(content)
    assert complaints == []
    page.get_by_role("link", name="Upload").click()
    for name, where, shown in (("broken.jpg", ".notice", "roken.jpg: it is not"), ("good.jpg", ".lead", "Mayo 3")):
        page.get_by_label("Files of one examination").set_input_files(tmp_path / name)
        page.get_by_label("Patient ID").fill("UP-1")
        page.get_by_role("button", name="Upload and analyze").click()
        expect(page.locator(where)).to_contain_text(shown)
    (upload,) = set(node.statuses()) - {"1.2.3"}
    node.reaches("analyzed", upload, "only on request")
    assert len(node.ehr.messages) == 2
    page.get_by_role("button", name="Send to pacs, ehr").click()
    node.reaches("delivered", upload)
    assert parse(node.ehr.messages[2])["PID.F3"] == "UP-1"
    assert [url for url in requests if not url.startswith(base)] == []


def test_back_and_sign_after_a_stale_signature_does_not_overwrite_the_colleague(running_node, page):
    node = running_node
    node.push(objects.still(objects.load(real("colitis", 1, mayo="3")[0], SIZE)))
    node.reaches("delivered")
    colleague, _ = logged_in(node, "colleague"), logged_in(node, "doctor")
    page.goto(f"http://127.0.0.1:{node.console_port}/studies/1")
    page.get_by_label("User name").fill("doctor")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    grade, sign = page.get_by_label("Mayo endoscopic subscore (overall)"), page.get_by_role("button", name="as Doctor")
    grade.select_option("to-0")
    page.get_by_label("Comment for the report").fill("Mine")
    page.get_by_role("switch").press("Enter")
    page.get_by_text("Set the colon segments").click()
    page.get_by_label("Start 1", exact=True).press("Enter")
    page.get_by_label("Segment 1", exact=True).press("Enter")
    assert colleague.sign(decisions={OVERALL: "to-2"}, comment="Theirs").status == 200
    sign.click()
    expect(page.get_by_role("alert")).to_contain_text("Colleague, Test signed a newer version")
    expect(page.locator("#review")).to_contain_text("Comment: Mine")
    page.go_back()
    expect(grade).to_have_value("to-2")
    sign.click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing differs")
    node.reaches("delivered")
    assert [numbers(report, "MAYO") for report in node.pacs.reports] == [[3], [2]]

    grade.select_option("to-1")
    sign.dblclick()
    expect(page.locator("main")).to_contain_text("You have signed this result")
    node.reaches("delivered")
    assert [parse(message)["OBR.F25"] for message in node.ehr.messages] == ["R", "F", "C"]
