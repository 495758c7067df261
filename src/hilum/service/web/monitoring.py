"""Health, and metrics for Prometheus."""

import shutil
import sqlite3
from collections.abc import Iterator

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

from hilum.service.store import Store


class Metrics(Collector):
    """Those of requests, of the process and of the store. If `blinded`, none that readings move."""

    def __init__(self, store: Store, blinded: bool) -> None:
        self.store, self.blinded, self.registry = store, blinded, CollectorRegistry()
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
        if self.blinded:
            return
        films = GaugeMetricFamily("hilum_films", "Films in the store", labels=["outcome"])
        for outcome, count in counts.films.items():
            films.add_metric([outcome], count)
        yield films
        yield GaugeMetricFamily("hilum_unsent_results", "DICOM results to deliver", counts.unsent_results)
        yield GaugeMetricFamily("hilum_unsent_webhooks", "Webhook calls to make", counts.unsent_webhooks)


def routes(store: Store, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["Service"])

    @router.get("/health")
    def health() -> dict[str, str]:
        """200 if the database answers and the disk has room for a film, otherwise 503. Needs no secret."""
        try:
            with store.connection() as connection:
                connection.execute("SELECT id FROM films LIMIT 1")
            if shutil.disk_usage(store.root).free < store.min_free:
                raise HTTPException(503, "the disk is nearly full")
        except (sqlite3.Error, OSError) as error:
            raise HTTPException(503, "the database cannot be read") from error
        return {"status": "ok"}

    @router.get("/metrics", response_class=Response)
    def prometheus_metrics() -> Response:
        """Films by outcome, undelivered results, free disk, requests and the process, for Prometheus."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return router
