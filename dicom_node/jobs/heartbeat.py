"""Which workers are alive. Each compares what it reads with its own clock alone, as machines' clocks differ."""

import socket
import time
import uuid

from sqlalchemy import delete, select

from dicom_node.store.database import Store
from dicom_node.store.tables import Heartbeat

_BEAT_SECONDS = 3
SILENCE_SECONDS = 24
"""The silence after which a worker is dead, longer than a frozen process can hold the write lock."""
_FORGOTTEN_SECONDS = 300


class Pulse:
    def __init__(self, store: Store) -> None:
        # A lone worker keeps its name, and so resumes its own jobs at once after a restart.
        self.name = f"{socket.gethostname()}-{uuid.uuid4().hex[:8]}" if store.is_shared else "local"
        self._store, self._last_beat = store, float("-inf")
        self._heard: dict[str, tuple[float, float]] = {}
        """Each worker's last beat, and when it was first read."""

    def beat(self) -> None:
        if time.monotonic() - self._last_beat < _BEAT_SECONDS:
            return
        with self._store.writing() as session:
            session.merge(Heartbeat(worker=self.name, at=time.time()))
            session.execute(delete(Heartbeat).where(Heartbeat.at < time.time() - _FORGOTTEN_SECONDS))
            beats = dict(session.execute(select(Heartbeat.worker, Heartbeat.at)).all())
        now = time.monotonic()
        if now - self._last_beat > 3 * _BEAT_SECONDS:
            self._heard.clear()  # While the database was out of reach, nobody could beat.
        self._last_beat = now
        for worker, at in beats.items():
            if worker not in self._heard or self._heard[worker][0] != at:
                self._heard[worker] = at, now

    def has_stopped(self, worker: str) -> bool:
        _, since = self._heard.setdefault(worker, (0, self._last_beat))
        return self._last_beat - since > SILENCE_SECONDS
