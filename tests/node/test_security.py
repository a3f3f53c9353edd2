import os
import re
import socket
import ssl
import urllib.request

import pytest
import trustme
from pynetdicom import build_context
from pynetdicom.sop_class import Verification

from analyzers.models.pretrained import ENCODER_FILE, encoder_weights
from dicom_node.demo.peers import free_port
from tests.support import objects
from tests.support.findings import captioned
from tests.support.node import ScriptedEhr, ScriptedPacs, parse
from tests.support.requirements import program

SECRETS = [*objects.PATIENT.values(), "Zwetschke", "19610203"]


def rejection(node, **options):
    with node.association([build_context(Verification)], **options) as association:
        return association.acceptor.primitive.diagnostic if association.is_rejected else association.is_established


def test_titles_and_addresses_are_checked_and_the_caller_gives_the_issuer(node):
    callers = [
        {"ae_title": "SCOPE", "address": "127.0.0.1", "issuer": "NORTH"},
        {"ae_title": "ROOM2", "address": "127.0.0.2/31"},
    ]
    node.configure(dicom={"callers": callers}).start()
    assert rejection(node, called="OTHER") == 7
    assert rejection(node, calling="STRANGER") == rejection(node, calling="ROOM2") == 3
    assert rejection(node, calling="ROOM2", bind_address=("127.0.0.2", 0)) is True
    assert rejection(node, bind_address=("127.0.0.9", 0)) is False
    node.push(objects.still())
    node.reaches("delivered")
    assert str(parse(node.ehr.messages[0]).segment("PID")[3]) == "PID-4711^^^NORTH"


@pytest.fixture
def certificates(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "own.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other-ca.pem")
    return tmp_path


def context_for(purpose, folder, with_certificate=True):
    context = ssl.create_default_context(purpose, cafile=folder / "ca.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    if with_certificate:
        context.load_cert_chain(folder / "own.pem")
    return context


def with_tls_peers(node, folder, ca):
    node.pacs.close()
    node.ehr.close()
    server = context_for(ssl.Purpose.CLIENT_AUTH, folder)
    node.pacs, node.ehr = ScriptedPacs(0, server), ScriptedEhr(0, server)
    return {"tls": {"ca": ca, "certificate": "own.pem"}, "timeout_seconds": 3}


def test_mutual_tls_in_and_out(node, certificates):
    client = with_tls_peers(node, certificates, "ca.pem")
    server = {"tls": {"certificate": "own.pem", "key": "own.pem", "client_ca": "ca.pem"}}
    node.configure(pacs=client, ehr=client, dicom=server).start()
    trusted, anonymous = (context_for(ssl.Purpose.SERVER_AUTH, certificates, shown) for shown in (True, False))
    with socket.create_connection(("127.0.0.1", node.port)):  # A silent client must not block the others.
        assert node.push(objects.still()) == [None]
        assert node.push(objects.still(), tls_args=(anonymous, "127.0.0.1")) == [None]
        assert node.push(objects.large_still(), objects.still(), tls_args=(trusted, "127.0.0.1")) == [0, 0]
    node.reaches("delivered")
    path = objects.save(objects.still(StudyInstanceUID="1.2.4"), certificates)
    node.command("send", path, "--tls-ca", certificates / "ca.pem", "--tls-certificate", certificates / "own.pem")
    node.reaches("delivered", "1.2.4")


def test_nothing_goes_to_a_peer_with_an_untrusted_certificate(node, certificates):
    client = with_tls_peers(node, certificates, "other-ca.pem")
    node.configure(pacs=client, ehr=client).start().push(objects.still())
    node.reaches("delivering", saying="certificate verify failed")
    node.reaches("delivering", saying="pacs: no DICOM over TLS answer")
    assert (node.pacs.reports, node.ehr.messages) == ([], [])


def test_logs_health_and_metrics_name_no_patient(node):
    port = free_port()
    node.configure(console={"port": port}).start()
    sloppy = {"PatientBirthDate": "19610203x", "PatientID": "PID-4711" * 12, "SpecificCharacterSet": "Zwetschke"}
    node.push(objects.still(StudyInstanceUID="1.2.4", **sloppy), objects.still(StudyInstanceUID="1.2.4"))
    node.push(objects.still(StudyInstanceUID=None), objects.video(b"Zwetschke" * 40, 5, 64, 64), objects.still())
    node.reaches("held", "1.2.4")
    node.reaches("delivered")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    health, metrics = (opener.open(f"http://127.0.0.1:{port}/{page}").read().decode() for page in ("health", "metrics"))
    assert '"healthy":true' in health
    assert 'endonode_results{state="held"} 1.0' in metrics
    assert 'endonode_deliveries{destination="ehr",state="delivered"} 1.0' in metrics
    assert [secret for secret in SECRETS if secret in node.log + health + metrics] == []


def traced(trace):
    """strace sees native libraries and child processes too, which a patched socket module would not."""
    return [program("strace"), "-f", "-qq", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg,sendmmsg", "-o", trace]


def addresses_in(trace):
    found = re.findall(r'sa_family=AF_INET6?, sin6?_port=htons\((\d+)\).*?"([^"]+)"', trace.read_text())
    # To rank local addresses, getaddrinfo connects a datagram socket to the wildcard at port 0. It sends nothing.
    return {(address, int(port)) for port, address in found} - {("0.0.0.0", 0), ("::", 0)}


def test_the_node_connects_to_its_peers_and_nothing_else(node, tmp_path):
    # Without CI set and with an empty cache, so that every library runs as on a site's first day.
    environment = {name: value for name, value in os.environ.items() if name not in ("CI", "TF_BUILD", "JENKINS_URL")}
    (tmp_path / ENCODER_FILE).symlink_to(encoder_weights())
    environment |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": "", "ENDONODE_ENCODER_DIR": str(tmp_path)}
    node.configure(console={"port": free_port()})
    node.start(prefix=traced(tmp_path / "trace"), env=environment, start_new_session=True)
    try:
        node.push(objects.film([captioned(objects.drawn_colon(), "Rectum")] * 5))
        node.reaches("delivered")
    finally:
        os.killpg(node.process.pid, 9)
    assert addresses_in(tmp_path / "trace") == {("127.0.0.1", node.pacs.port), ("127.0.0.1", node.ehr.port)}
    assert b"MAYO.RECTUM" in node.ehr.messages[0]
    assert not (tmp_path / "intel").exists()
