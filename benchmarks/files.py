"""The commands that read many or large files, on a small input and on a large one."""

import csv
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.footage import HD, WORK
from benchmarks.measure import analyze, seconds_of, tell
from tests.support.node import Node, endonode
from tests.support.requirements import real


def evaluate(pictures, folder):
    with (manifest := folder / "manifest.csv").open("w") as file:
        csv.writer(file).writerows([("file", "label"), *pictures])
    endonode("evaluate", "mayo", manifest, "--out", folder / "evaluation", check=True)


def run():
    stills = real("colitis", 100, mayo="2")
    for count in (1, 100):
        tell(f"analyze, {count} stills", f"{analyze(*stills[:count]).seconds:.1f} s")
    with TemporaryDirectory(dir=WORK.resolve()) as name, closing(Node(folder := Path(name))) as node:
        for count in (2, 20):
            pictures = [(path, grade) for grade in "13" for path in real("colitis", count, mayo=grade)]
            tell(f"evaluate, {2 * count} stills", f"{seconds_of(lambda rows=pictures: evaluate(rows, folder)):.1f} s")
        node.start(roles=["receiver"])
        for what, paths in (("1 still", stills[:1]), ("100 stills", stills), ("10 minutes of HD video", [HD.path])):
            tell(f"send, {what}", f"{seconds_of(lambda paths=paths: node.command('send', *paths, check=True)):.1f} s")
        for what in ("of all these", "again"):
            tell(f"backup {what}", f"{seconds_of(lambda: node.command('backup', folder / 'backup', check=True)):.1f} s")
