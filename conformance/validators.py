"""Other people's validators. Two of them exit 0 on errors, so their output is read."""

import subprocess
from pathlib import Path

from tests.support.requirements import missing, program

PIXELMED = Path("/usr/share/java/pixelmed.jar")


def _output(*command):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=300)
    return done.returncode, (done.stdout + done.stderr).splitlines()


def dciodvfy_errors(path):
    status, lines = _output(program("dciodvfy"), "-new", path)
    return [line for line in lines if line.startswith(("Error", "Abort"))] or (lines if status else [])


def dsrdump_errors(path):
    status, lines = _output(program("dsrdump"), "+Pc", "+Pl", "+Pu", "+U8", path)
    faults = [
        line for line in lines if line.startswith(("E:", "F:", "W:")) and "VR checker does not support" not in line
    ]
    return faults or (lines if status else [])


def pixelmed_errors(path):
    if not PIXELMED.exists():
        missing("PixelMed (libpixelmed-java) is not installed")
    # Java 17 limits XPath expressions to less than the validator's rules need.
    limits = [f"-Djdk.xml.xpath{name}Limit=0" for name in ("TotalOp", "ExprOp", "ExprGrp")]
    validator = "com.pixelmed.validate.DicomSRValidator"
    _, lines = _output(program("java"), "-XX:TieredStopAtLevel=1", *limits, "-cp", PIXELMED, validator, path)
    finished = any("IOD validation complete" in line for line in lines) and any("TID_1500" in line for line in lines)
    return [line for line in lines if line.startswith("Error")] if finished else lines


def sr_errors(path):
    return dciodvfy_errors(path) + dsrdump_errors(path) + pixelmed_errors(path)
