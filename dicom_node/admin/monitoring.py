"""Health and Prometheus endpoints. They give counts, and nothing about any patient."""

import time
from collections.abc import Iterator

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import aliased

from dicom_node.config.settings import Config
from dicom_node.store.database import Store
from dicom_node.store.tables import Delivery, DeliveryState, Heartbeat, Result, ResultState, Study

_LONGEST_TICK_SECONDS = 90
_LEAST_FREE_BYTES = 1e6
_WAITS_IN_A_DELIVERY = 10
"""The time-outs that one delivery can take.

A connection, an association, four objects and a release can each take a destination's time-out.
"""


class _Counts(Collector):
    def __init__(self, config: Config, store: Store) -> None:
        self._config, self._store = config, store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        newer = aliased(Result)
        is_newest = ~select(newer).where(newer.study_id == Result.study_id, newer.version > Result.version).exists()
        by_destination = select(Delivery.destination, Delivery.state, func.count(), func.min(Delivery.created_at))
        with self._store.reading() as session:
            receiving = session.scalar(select(func.count()).where(Study.is_open)) or 0
            attention = session.scalar(select(func.count()).where(Study.needs_attention)) or 0
            newest = session.execute(select(Result.state, func.count()).where(is_newest).group_by(Result.state))
            results = dict(newest.all())
            rows = session.execute(by_destination.group_by(Delivery.destination, Delivery.state))
            deliveries = {(name, state): (count, oldest) for name, state, count, oldest in rows}
        yield GaugeMetricFamily("endonode_studies_receiving", "Studies that are still open", receiving)
        yield GaugeMetricFamily("endonode_studies_needing_attention", "Studies that wait for an operator", attention)
        yield GaugeMetricFamily("endonode_disk_free_bytes", "Free space for data", self._store.folder.free_bytes())
        by_state = GaugeMetricFamily(
            "endonode_results", "Studies by the state of their newest result", labels=["state"]
        )
        for state in ResultState:
            by_state.add_metric([state], results.get(state, 0))
        counts = GaugeMetricFamily("endonode_deliveries", "Deliveries by state", labels=["destination", "state"])
        waits = GaugeMetricFamily(
            "endonode_oldest_pending_seconds", "Age of the oldest unsent result", labels=["destination"]
        )
        for name in (peer.name for peer in self._config.destinations):
            for delivery_state in DeliveryState:
                counts.add_metric([name, delivery_state], deliveries.get((name, delivery_state), (0, 0))[0])
            pending = deliveries.get((name, DeliveryState.PENDING))
            waits.add_metric([name], time.time() - pending[1] if pending else 0)
        yield from (by_state, counts, waits)


def monitoring_routes(config: Config, store: Store) -> APIRouter:
    app, registry = APIRouter(), CollectorRegistry()
    registry.register(_Counts(config, store))

    @app.get("/health")
    def health() -> JSONResponse:
        checks = {
            "scheduler": _a_worker_beats(store),
            "disk": store.folder.free_bytes() >= max(config.storage.reserve_gb * 1e9, _LEAST_FREE_BYTES),
            "jobs": _jobs_progress(config, store),
        }
        healthy = all(checks.values())
        return JSONResponse({"healthy": healthy, "checks": checks}, 200 if healthy else 503)

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return app


def _a_worker_beats(store: Store) -> bool:
    try:
        with store.reading() as session:
            return time.time() - (session.scalar(select(func.max(Heartbeat.at))) or 0) < _LONGEST_TICK_SECONDS
    except DBAPIError:
        return False


def _jobs_progress(config: Config, store: Store) -> bool:
    """Whether every job under way makes progress.

    Read from the times in the rows, as a worker that is stuck or has no disk left cannot report itself.
    """
    now, timeouts = time.time(), {peer.name: peer.timeout_seconds for peer in config.destinations}
    stalled = select(Result.id).where(
        Result.state == ResultState.QUEUED,
        Result.progress.is_not(None),
        Result.progressed_at < now - config.studies.stall_seconds,
    )
    sending = select(Delivery.destination, Delivery.started_at).where(Delivery.started_at.is_not(None))
    try:
        with store.reading() as session:
            return session.scalar(stalled.limit(1)) is None and not any(
                name in timeouts and now - (started_at or now) > _WAITS_IN_A_DELIVERY * timeouts[name]
                for name, started_at in session.execute(sending)
            )
    except DBAPIError:
        return False
