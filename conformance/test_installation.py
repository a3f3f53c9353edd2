"""The package works away from its checkout, with the starter models inside."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.requirements import data, missing, program, real

CHECKOUT = Path(__file__).parent.parent
PIP = [sys.executable, "-m", "pip", "-q"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


def wheel(folder):
    subprocess.run([*PIP, "wheel", *OFFLINE, "-w", folder, CHECKOUT], check=True)
    return next(folder.glob("endonode-*.whl"))


def git_url(folder):
    if not program("git") or not (CHECKOUT / ".git").exists():
        missing("this is not a git checkout")
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("origin", [wheel, git_url])
def test_an_installed_copy_grades_real_files(origin, tmp_path):
    files, site = [data() / "videos/colonoscopy.mp4", *real("colitis", 3, mayo="3")], tmp_path / "site"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", site, origin(tmp_path)], check=True)

    def installed(*arguments):
        options = {"env": os.environ | {"PYTHONPATH": str(site)}, "cwd": tmp_path, "check": True, "text": True}
        return subprocess.run([site / "bin/endonode", *arguments], stdout=subprocess.PIPE, **options).stdout

    assert str(site / "analyzers/mayo/starter/mayo") in installed("models")
    assert list(site.glob("dicom_node/store/migrations/versions/*.py"))
    installed("analyze", *files, "--out", "out")
    grades = sorted(
        json.loads(path.read_text())["findings"][0]["value"] for path in tmp_path.glob("out/*/findings.json")
    )
    assert grades in ([0, 3], [1, 3])
