"""Several roles, each in its own process, on one PostgreSQL database and one data folder."""

import os
import signal
from contextlib import suppress

from tests.support.node import Node


class Cluster:
    def __init__(self, first):
        """The peers of `first` serve them all."""
        self.first, self._members = first, []

    def start(self, role, prefix=(), **settings):
        (folder := self.first.folder / f"{role}-{len(self._members)}").mkdir()
        self._members.append(member := Node(folder, self.first.database_url))
        peers = {"pacs": {"port": self.first.pacs.port}, "ehr": {"port": self.first.ehr.port}}
        member.configure(data_dir=self.first.data, **peers | settings)
        return member.start(prefix=prefix, roles=[role], start_new_session=True)

    def close(self):
        for member in self._members:
            with suppress(ProcessLookupError):
                signal_all(member, signal.SIGKILL)
            member.close()


def signal_all(member, number):
    os.killpg(member.process.pid, number)
