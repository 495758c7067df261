"""Health, and metrics for Prometheus."""

import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from typing import Literal

from fastapi import APIRouter, HTTPException, Response
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from pydantic import BaseModel

from hilum.service.query import finding_counts
from hilum.service.retention import overdue
from hilum.service.settings import Settings
from hilum.service.store import Store
from hilum.service.web.login import only


class Metrics(Collector):
    """Those of requests, of the process and of the store. A blinded server has none that readings move."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self.settings, self.registry = store, settings, CollectorRegistry()
        self.requests = Counter(
            "hilum_http_requests", "Requests answered", ["method", "route", "status"], registry=self.registry
        )
        self.seconds = Histogram("hilum_http_seconds", "Time to answer", ["route"], registry=self.registry)
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def count(self, method: str, route: str, status: int, seconds: float) -> None:
        self.requests.labels(method, route, status).inc()
        self.seconds.labels(route).observe(seconds)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        counts = self.store.counts()
        yield GaugeMetricFamily("hilum_disk_free_bytes", "Room on the data folder's disk", counts.free)
        if self.settings.blinded:
            return
        with self.store.connection() as connection:
            found, kept = finding_counts(connection), overdue(connection, self.settings.keep_days)
            queues = dict(
                connection.execute("SELECT destination, count(*) FROM outbox GROUP BY 1").fetchall()
            )
        yield _gauge("hilum_films", "Films in the store", "outcome", counts.films)
        yield _gauge("hilum_films_by_priority", "Films that were read", "priority", counts.priorities)
        yield _gauge("hilum_films_by_finding", "Films with a positive or uncertain finding", "finding", found)
        yield _gauge("hilum_overdue_films", "Films kept beyond the retention period", "cause", kept._asdict())
        yield _gauge("hilum_queued", "Results and calls to deliver", "destination", queues)
        yield GaugeMetricFamily("hilum_unsent_results", "DICOM results to deliver", counts.unsent_results)
        yield GaugeMetricFamily("hilum_unsent_webhooks", "Webhook calls to make", counts.unsent_webhooks)


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(name, meaning, labels=[label])
    for each, value in values.items():
        gauge.add_metric([each], value)
    return gauge


class Health(BaseModel):
    """`kept` counts the films that are past the retention period, by why they are not deleted yet."""

    status: Literal["ok"] = "ok"
    kept: dict[str, int] | None = None
    note: str | None = None


def routes(store: Store, settings: Settings, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["Service"])

    @router.get("/health", response_model_exclude_none=True)
    def health() -> Health:
        """200 if the database answers and the disk has room for a film, otherwise 503. Needs no login."""
        try:
            with store.connection() as connection:
                connection.execute("SELECT id FROM films LIMIT 1")
                kept = overdue(connection, settings.keep_days)
            if shutil.disk_usage(store.root).free < store.min_free:
                raise HTTPException(503, "the disk is nearly full")
        except (sqlite3.Error, OSError) as error:
            raise HTTPException(503, "the database cannot be read") from error
        note = "films past the retention period are kept until results are delivered and reviews exported"
        return Health(kept=kept._asdict(), note=note) if any(kept) else Health()

    @router.get("/metrics", response_class=Response, dependencies=[only("admin")])
    def prometheus_metrics() -> Response:
        """Films, undelivered results, free disk, requests and the process, for Prometheus."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return router
