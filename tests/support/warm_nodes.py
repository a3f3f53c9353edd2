"""Starting a node takes ten seconds of a core, so tests hand theirs on, emptied, while it still runs."""

import shutil

from sqlalchemy import create_engine, text

from dicom_node.store.tables import Base
from tests.support.console import with_console
from tests.support.node import Node, ScriptedEhr, ScriptedPacs, wait_for

_OF_THE_NODE = ("heartbeats", "installation")
_AT_REST = ("delivered", "analyzed", "held", "failed", "parked", "retracted", "unsigned", "outdated")


class WarmNode(Node):
    def start(self, **options):
        """It goes on running unless the test has changed its config."""
        if self.is_running and not options and self.config.read_text() == self._running_with:
            return self
        self.kill()
        self._running_with = self.config.read_text()
        return super().start(**options)

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def is_reusable(self):
        return (
            self.is_running
            and self.config.read_text() == self._running_with == self.usual_config
            and all(status.state in _AT_REST for status in self.statuses().values())
        )

    def empty(self):
        self._forget_jobs()
        with self.store.writing() as session:
            for table in reversed(Base.metadata.sorted_tables):
                if table.name not in _OF_THE_NODE:
                    session.execute(table.delete())
                    if self.database_url and "id" in table.columns:
                        session.execute(text(f"ALTER SEQUENCE {table.name}_id_seq RESTART"))
        for name in ("objects", "results", "models"):
            shutil.rmtree(self.data / name, ignore_errors=True)
        self.pacs.close()
        self.ehr.close()
        self.pacs, self.ehr = ScriptedPacs(self.pacs.port), ScriptedEhr(self.ehr.port)
        self.log_file.write_text("")

    def _forget_jobs(self):
        """Their ids are made of row numbers, which start again."""
        engine, table = (
            create_engine(self.store.workflows_url),
            f"{'dbos.' if self.database_url else ''}workflow_status",
        )
        with engine.execution_options(isolation_level="AUTOCOMMIT").connect() as jobs:
            wait_for(lambda: not jobs.scalar(text(f"SELECT count(*) FROM {table} WHERE status = 'PENDING'")))
            jobs.execute(text(f"DELETE FROM {table.replace('workflow_status', 'operation_outputs')}"))
            jobs.execute(text(f"DELETE FROM {table}"))
        engine.dispose()


class WarmNodes:
    def __init__(self, new_folder):
        self._new_folder, self._by_database = new_folder, {}

    def take(self, postgres=None):
        """A running node with a console and no study."""
        if (node := self._by_database.get(postgres)) and node.is_reusable():
            node.empty()
            return node
        if node:
            node.close()
        node = self._by_database[postgres] = WarmNode(self._new_folder(), postgres and postgres.new_database())
        node.usual_config = with_console(node).config.read_text()
        return node

    def close(self):
        for node in self._by_database.values():
            node.close()
