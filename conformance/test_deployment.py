"""What can be checked of deploy/ without a container engine or a running systemd."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from dicom_node.config.settings import load_config
from tests.support.node import endonode
from tests.support.requirements import program

DEPLOY = Path(__file__).parent.parent / "deploy"


def test_init_writes_the_example_and_overwrites_nothing(tmp_path):
    assert endonode("init", "--config", tmp_path / "new.toml").returncode == 0
    text = (tmp_path / "new.toml").read_text()
    assert text == (DEPLOY / "endonode.toml").read_text()
    assert "File exists" in endonode("init", "--config", tmp_path / "new.toml").stderr
    (tmp_path / "all.toml").write_text(re.sub(r"^# (?=\[|\w+ = )", "", text, flags=re.M))
    assert load_config(tmp_path / "all.toml").destinations[1].hold_until_signed


def test_the_unit_is_valid_and_hardened(tmp_path):
    unit, analyze = tmp_path / "endonode.service", program("systemd-analyze")
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/endonode/bin", str(Path(sys.executable).parent)))
    done = subprocess.run([analyze, "verify", unit], capture_output=True, text=True)
    assert (done.returncode, [line for line in done.stderr.splitlines() if unit.name in line]) == (0, [])
    subprocess.run([analyze, "security", "--offline=true", "--threshold=25", unit], check=True, capture_output=True)


def test_the_compose_file_is_valid_and_agrees_with_its_config():
    command = [
        program("docker-compose"),
        "-f",
        DEPLOY / "compose.yaml",
        "--profile=single",
        "--profile=cluster",
        "config",
    ]
    done = subprocess.run(command, env=os.environ | {"ORTHANC_PASSWORD": "test"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    services, config = yaml.safe_load(done.stdout)["services"], load_config(DEPLOY / "compose.toml")
    assert config.destinations[0].host in services
    for name in ("node", "receiver", "worker", "console"):
        assert f"/etc/localtime{services[name]['environment']['TZ']}:ro" in services[name]["volumes"]
    assert all(str(port) in json.dumps(services["node"]["ports"]) for port in (config.dicom.port, config.console.port))
    assert all("127.0.0.1" in json.dumps(port) for service in services.values() for port in service.get("ports", ()))
