"""Commands and pages, with one study and with 100,000."""

import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from sqlalchemy import select

from benchmarks.measure import seconds_of, tell
from benchmarks.node import stills
from dicom_node.store.tables import AuditEntry, Delivery, DeliveryState, Result, Review, Study
from tests.support import objects
from tests.support.console import logged_in, with_console
from tests.support.node import Node, endonode, wait_for

STUDIES = 100_000
PAGES = [
    "/",
    "/?page=1500",
    "/?q=zwetschke",
    "/?q=nobody",
    "/?state=attention",
    "/?signing=open",
    "/studies/1",
    "/studies/1/versions/1/evidence/001.jpg",
    "/studies/1/versions/1/report.pdf",
    "/deliveries",
    "/agreement",
    "/audit",
    "/audit?who=nobody",
    "/metrics",
    "/worklist.csv",
]
COMMANDS = [
    ("status",),
    ("status", "--attention"),
    ("status", "1"),
    ("users", "list"),
    ("models", "list"),
    ("check",),
    ("resend", "1"),
    ("retry", "1"),
    ("retract", "1", "--reason", "timing"),
    ("reconcile", "1", "--patient-id", objects.PATIENT["PatientID"], "--all-objects", "--reason", "timing"),
    ("reanalyze", "1"),
]


def multiply(node):
    """Copies of the first study's rows, which share its files."""
    numbers, now = range(2, STUDIES + 1), time.time()
    shared = f"../1/{node.folder_of('1').name}"
    changes = {
        Study: lambda n: {"id": n, "uid": f"9.{n}", "last_received_at": now - 600 * n},
        Result: lambda n: {"id": n + 100, "study_id": n, "uid": f"8.{n}", "folder": shared},
        Delivery: lambda n: {"id": n + 100, "result_id": n + 100},
    }
    with node.store.writing() as session:
        for table, change in changes.items():
            first = dict(session.execute(select(table.__table__)).mappings().first())
            session.execute(table.__table__.insert(), [first | change(number) for number in numbers])
        review = {"task": "mayo", "model": "m", "model_sha256": "0", "agreed": True}
        session.execute(Review.__table__.insert(), [review | {"study_id": n, "at": now - 600 * n} for n in numbers])
        session.execute(
            AuditEntry.__table__.insert(), [{"study_id": n, "actor": "a", "action": "view"} for n in numbers]
        )
    for number in range(2, 52):
        (node.data / "results" / str(number)).mkdir()


def run():
    tell("--help", f"{seconds_of(lambda: endonode('--help'), 3):.2f} s")
    with TemporaryDirectory() as folder, closing(with_console(Node(Path(folder)))) as node:
        node.push(*stills(3, "1.2.3"))
        node.reaches("delivered")
        client = logged_in(node, "admin", "admin")

        def fetch(path):
            assert client.get(path).status == 200

        def command(*words):
            if words[0] == "retry":
                with node.store.writing() as session:
                    session.get(Study, 1).results[-1].deliveries[-1].state = DeliveryState.PARKED
            seconds = seconds_of(lambda: node.command(*words, check=words[0] != "export"))  # Nothing is signed.
            wait_for(is_at_rest)
            return seconds

        def is_at_rest():
            with node.store.reading() as session:
                return session.get(Study, 1).state in ("delivered", "retracted")

        def times():
            found = {path: seconds_of(lambda path=path: fetch(path), 3) for path in PAGES}
            found["backup"] = command("backup", backup := mkdtemp(dir=folder))
            with closing(Node(Path(mkdtemp(dir=folder))).configure()) as empty:
                found["restore"] = seconds_of(lambda: empty.command("restore", backup, check=True))
            found["export"] = command("export", "--out", mkdtemp(dir=folder))
            return found | {" ".join(words[:2]): command(*words) for words in COMMANDS}

        small = times()
        multiply(node)
        for name, seconds in times().items():
            tell(name, f"{1000 * small[name]:.0f} ms, and {1000 * seconds:.0f} ms at {STUDIES:,} studies")
