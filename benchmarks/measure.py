"""Timing, and how a result is printed."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.support.node import COMMAND


def seconds_of(work, repeats=1):
    def once():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return median(once() for _ in range(repeats))


def tell(what, figure, met=None):
    print(f"  {what}: {figure}" + {None: "", True: " (goal met)", False: " (GOAL MISSED)"}[met], flush=True)


def compare(what, ours, theirs, goal):
    tell(
        what,
        f"{ours:.3g} s against {theirs:.3g} s, {theirs / ours:.2f}x; the goal is {goal:.2g}x",
        theirs / ours >= goal,
    )


@dataclass
class Analyzed:
    seconds: float
    megabytes: float
    findings: list

    def named(self, name):
        return [finding for finding in self.findings if finding["name"] == name]


def analyze(*arguments):
    """The real command, from its start to its written reports."""
    with TemporaryDirectory() as out:
        start = time.perf_counter()
        process = subprocess.Popen(
            [*COMMAND, "analyze", *arguments, "--out", out], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        assert status == 0
        (result,) = Path(out).glob("*/findings.json")
        return Analyzed(seconds, usage.ru_maxrss / 1024, json.loads(result.read_text())["findings"])


def peak_megabytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
