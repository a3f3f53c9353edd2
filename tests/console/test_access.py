import csv
import io
import re
import ssl

import pytest
import trustme
from sqlalchemy import update

from dicom_node.config.settings import load_config
from dicom_node.console import actions, deliveries, oversight, study, uploads, worklist
from dicom_node.console.server import Server
from dicom_node.demo.peers import free_port
from dicom_node.store.tables import Login
from tests.support import objects
from tests.support.console import PASSWORD, Client, logged_in, with_console
from tests.support.node import Node

MARKUP = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    node = with_console(Node(tmp_path_factory.mktemp("node")))
    node.push(
        objects.still(),
        objects.still(StudyInstanceUID="1.2.4", PatientName=MARKUP, PatientID="=1+1", AccessionNumber="100%"),
    )
    node.reaches("delivered")
    node.reaches("delivered", "1.2.4")
    yield node
    node.close()


def routes(method):
    found = (
        route for part in (worklist, study, actions, deliveries, uploads, oversight) for route in part.router.routes
    )
    values = {"number": 1, "version": 1, "kind": "evidence", "name": "001.jpg"}
    return [route.path.format(**values) for route in found if method in route.methods]


def test_no_route_answers_without_a_login(node):
    stranger, admin = Client(node.console_port), logged_in(node, "every-route", "admin")
    assert len(routes("GET")) > 10
    for path in routes("GET"):
        page = admin.get(path)
        assert (page.status, page.url, page.headers["Cache-Control"]) == (200, path, "no-store")
        assert stranger.get(path).url.startswith("/login")
    assert {stranger.post(path, {"a": "b"}).url for path in routes("POST")} == {"/login"}
    assert {stranger.get(path).status for path in ("/docs", "/openapi.json", "/static/../templates/base.html")} == {404}


def test_a_form_needs_its_token_and_this_site(node):
    client = logged_in(node, "forms")
    fields = client.get("/studies/1").fields()
    others = logged_in(node, "other-forms").get("/").fields()
    assert {client.post(path, fields | others).status for path in [*routes("POST"), "/logout"]} == {403}
    assert client.post("/studies/1/sign", fields, {"Sec-Fetch-Site": "same-site"}).status == 403
    assert Client(node.console_port).post("/login", {"name": "forms", "password": PASSWORD}).status == 403


def test_each_role_does_only_its_part(node):
    viewer, admin = logged_in(node, "viewer", "viewer"), logged_in(node, "admin", "admin")
    assert {viewer.post(path, viewer.get("/").fields()).status for path in routes("POST")} == {403}
    assert [viewer.get(path).status for path in ("/studies/1", "/audit", "/audit.csv", "/upload")] == [
        200,
        403,
        403,
        403,
    ]
    assert admin.sign().status == 403
    assert re.search(r"viewer</td><td>view</td>\s+<td><a href=\"/studies/1\"", admin.get("/audit?who=viewer").text)
    assert "reachable" in admin.post("/deliveries", admin.get("/").fields()).text.lower()


def test_guessing_is_throttled_even_for_the_right_password(node):
    logged_in(node, "guessed")
    client = Client(node.console_port)
    assert [client.log_in("guessed", "wrong").status for _ in range(6)] == [401] * 5 + [429]
    assert client.log_in("GUESSED").status == 429


@pytest.mark.parametrize(("column", "age"), [("seen_at", 31 * 60), ("started_at", 13 * 3600)])
def test_a_login_expires(node, column, age):
    client = logged_in(node, column)
    with node.store.writing() as session:
        session.execute(update(Login).values({column: getattr(Login, column) - age}))
    assert client.get("/studies/1").url == "/login?next=%2Fstudies%2F1"
    assert client.log_in(column, path="/login?next=/studies/1").url == "/studies/1"
    assert client.log_in(column, path="/login?next=//127.0.0.1:1").url == "/"


def test_accounts_are_made_and_ended_from_the_command_line(node):
    add = ("users", "add", "Made", "--role", "clinician", "--full-name", "Made^Test")
    assert "at least 12" in node.command(*add, input="short\n").stderr
    assert node.command(*add, input=f"{PASSWORD}\n").returncode == 0
    client = Client(node.console_port)
    assert client.log_in("made").url == "/"
    assert not any(PASSWORD.encode() in file.read_bytes() for file in node.data.glob("endonode.sqlite*"))
    node.command("users", "disable", "made")
    assert client.get("/").url == "/login"
    assert client.log_in("made", "").status == client.log_in("made").status == 401


def test_text_from_dicom_stays_text(node):
    client = logged_in(node, "reader")
    for path in ("/", "/studies/2", "/deliveries"):
        assert "&lt;script&gt;" in (page := client.get(path).text)
        assert MARKUP not in page
    assert "'=1+1" in [row["Patient ID"] for row in csv.DictReader(io.StringIO(client.get("/worklist.csv").text))]


def test_the_worklist_searches_and_filters(node):
    client = logged_in(node, "searcher")

    def found(query):
        return re.findall(r'href="/studies/(\d+)"', client.get(f"/?{query}").text)

    assert found("") == found("state=delivered&signing=open&since=2020-01-01") == ["2", "1"]
    assert found("q=ottilie+ZWET") == found("q=acc-0815") == ["1"]
    assert found("q=%25") == ["2"]
    assert found("state=attention") == found("signing=signed") == found("until=2020-01-01") == found("page=2") == []
    assert [client.get(path).status for path in ("/?since=soon", "/?page=0", f"/studies/{10**20}")] == [400, 400, 404]


def test_tls(tmp_path):
    authority, context, node = trustme.CA(), ssl.create_default_context(), Node(tmp_path)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "both.pem")
    authority.configure_trust(context)
    node.configure(console={"port": node.console_port, "tls": {"certificate": "both.pem", "key": "both.pem"}})
    try:
        node.start(roles=["console"])
        assert "Secure" in Client(node.console_port, context).get("/login").headers["Set-Cookie"]
    finally:
        node.close()


def test_off_loopback_without_tls_only_counts_are_served(node, monkeypatch):
    monkeypatch.setattr("dicom_node.console.server.is_loopback", lambda _: False)
    monkeypatch.setattr("tempfile.tempdir", None)
    config, port = load_config(node.config), free_port()
    server = Server(config, config.console.model_copy(update={"port": port}), node.store)
    assert [Client(port).get(path).status for path in ("/metrics", "/", "/login", "/studies/1")] == [200, 403, 404, 404]
    server.stop()
