"""Workers of one core each on PostgreSQL. The server, the receiver and the peers share those cores."""

import os
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import select

from analyzers.annotations import Annotations
from benchmarks.measure import compare, seconds_of
from benchmarks.node import stills
from dicom_node.store.tables import Study
from dicom_node.studies import operations
from tests.support.cluster import Cluster
from tests.support.node import Node, wait_for
from tests.support.postgres import Postgres

STUDIES, STILLS = 6, 6


def run():
    with (
        Postgres() as server,
        TemporaryDirectory() as folder,
        closing(Node(Path(folder), server.new_database())) as node,
        closing(Cluster(node)) as cluster,
    ):

        def work_through(count):
            done = len(node.ehr.messages)
            with node.store.writing() as session:
                for study in session.scalars(select(Study).limit(count)).all():
                    operations.reanalyze(study, Annotations())
            wait_for(lambda: len(node.ehr.messages) == len(node.pacs.reports) == done + count, 600)

        receiver, times = cluster.start("receiver"), []
        for number in range(STUDIES):
            receiver.push(*stills(STILLS, f"1.{number}"))
        with node.store.writing() as session:
            for study in session.scalars(select(Study)):
                study.is_open = False
        for count, core in enumerate(sorted(os.sched_getaffinity(0))[:2], start=1):
            cluster.start("worker", prefix=["taskset", "-c", str(core)])
            work_through(2 * count - 1)  # Warms the new worker.
            times.append(seconds_of(lambda: work_through(STUDIES)))
        compare(f"{STUDIES} studies, two workers against one", times[1], times[0], 1.8)
