"""The documents stay true to the code."""

import re
import subprocess
import sys
from pathlib import Path

from dicom_node.config import settings as config
from dicom_node.config.rules import Rule

ROOT = Path(__file__).parent.parent


def test_generated_tables_are_current():
    done = subprocess.run(
        [sys.executable, ROOT / "scripts/update_tables.py", "--check"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_setting_is_documented():
    manual = (ROOT / "docs/configure.md").read_text()
    sections = [
        value for value in vars(config).values() if isinstance(value, type) and issubclass(value, config.Section)
    ]
    settings = {name for section in [*sections, Rule] for name in section.model_fields}
    assert [name for name in settings if not re.search(rf"[`\[.]{name}[`\].]", manual)] == []


def test_every_example_config_loads(tmp_path):
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    examples = [text for page in pages for text in re.findall(r"```toml\n(.*?)```", page.read_text(), re.S)]
    assert len(examples) >= 3
    for text in [*examples, (ROOT / "deploy/endonode.toml").read_text()]:
        (tmp_path / "example.toml").write_text(text if "data_dir" in text else f'data_dir = "d"\n{text}')
        config.load_config(tmp_path / "example.toml")


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("conformance/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_every_message_under_troubleshooting_is_one_that_the_node_gives():
    source = "".join(
        path.read_text() for name in ("dicom_node", "reporting", "analyzers") for path in (ROOT / name).rglob("*.py")
    )
    quoted = re.findall(r"^\| `([^`]+)`", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    assert len(quoted) > 30
    assert [message for message in quoted if message not in source] == []
