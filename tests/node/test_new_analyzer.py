"""A new analyzer is one folder."""

from pathlib import Path

import numpy as np

import analyzers
from tests.support import objects
from tests.support.console import logged_in
from tests.support.ehr import filed_values
from tests.support.reports import coded_values, numbers, text_on_page


def installation_with_toy(root):
    (package := root / "analyzers").mkdir()
    for entry in Path(analyzers.__file__).parent.iterdir():
        if entry.name != "__pycache__":
            (package / entry.name).symlink_to(entry)
    (package / "toy").symlink_to(Path(__file__).with_name("toy_analyzer"))
    return root


def test_a_toy_analyzer_reaches_sr_oru_pdf_and_console_with_no_other_change(node, tmp_path):
    node.configure(console={"port": node.console_port}, rules=[{"analyzers": ["toy"]}])
    node.start(cwd=installation_with_toy(tmp_path))
    node.push(objects.still(), objects.still(np.zeros((288, 352, 3), np.uint8)))
    node.reaches("delivered")
    (report,), page = node.pacs.reports, text_on_page(node.pacs.companions[0])
    assert (numbers(report, "TOYLIGHT"), "TOYOFF" in coded_values(report)) == ([0], True)
    assert filed_values(node.messages_of("1.2.3"), "TOYLAMP") == ["TOYOFF"]
    client = logged_in(node)
    for words in ("The lamp was sometimes off", "The toy saw 2 frames.", "A toy says nothing", "Light along the study"):
        assert words.lower() in page.lower()
        assert words in client.get("/studies/1").text
    assert client.sign(decisions={"toy.brightness.overall": "to-100"}).status == 200
    node.reaches("delivered")
    assert filed_values(node.messages_of("1.2.3"), "TOYLAMP") == ["TOYON"]
