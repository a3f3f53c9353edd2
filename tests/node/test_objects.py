"""Which objects a destination gets."""

from pydicom.uid import ComprehensiveSRStorage
from pynetdicom import AE, evt

from tests.support import objects
from tests.support.node import wait_for


def test_each_destination_gets_what_it_chose_and_the_node_ignores_its_own(node):
    node.configure(pacs={"objects": ["image", "key-images"]}, ehr={"embed_pdf": True}).start().push(objects.still())
    node.reaches("delivered")
    assert (node.pacs.reports, [sent.Modality for sent in node.pacs.companions]) == ([], ["OT", "KO"])
    assert b"^AP^PDF^Base64^JVBER" in node.ehr.messages[0]
    assert node.push(*node.pacs.companions) == [0, 0]
    node.command("resend", "1")
    node.reaches("delivered")
    assert node.pacs.companions[:2] == node.pacs.companions[2:]
    assert (len(node.stored_files()), node.statuses()["1.2.3"].state) == (1, "delivered")


def test_a_pacs_that_takes_only_the_sr_fails_only_where_more_was_asked_for(node):
    entity = AE()
    entity.add_supported_context(ComprehensiveSRStorage)
    server = entity.start_server(("127.0.0.1", 0), block=False, evt_handlers=[(evt.EVT_C_STORE, lambda _: 0)])
    peer = {"kind": "dicom", "ae_title": "PACS", "host": "127.0.0.1", "port": server.server_address[1]}
    node.configure(destinations=[peer | {"name": "any"}, peer | {"name": "strict", "objects": ["sr", "pdf"]}])
    try:
        node.start().push(objects.still())
        assert node.reaches("parked").reason.startswith("strict: pdf: it does not accept")
        wait_for(lambda: "without pdf, image, key-images" in node.command("status", "1").stdout)
    finally:
        entity.shutdown()
