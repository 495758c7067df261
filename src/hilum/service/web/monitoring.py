"""Routes for those who look after a site's reader: monitoring, and the export of its readings."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from hilum.service.export import export_readings
from hilum.service.monitoring.observations import restart_baseline
from hilum.service.monitoring.overview import Monitor, Overview
from hilum.service.query import matching_ids
from hilum.service.store import NoSuchFilm, Store
from hilum.service.web.downloads import download
from hilum.service.web.login import only
from hilum.service.web.worklist import Filters


class ExportFilters(Filters):
    identified: bool = Field(False, description="Put the films in the archive, with their headers")


def routes(store: Store, monitor: Monitor) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["Monitoring"], dependencies=[only("admin")])

    @router.get("/monitoring")
    def overview() -> Overview:
        """Each scanner's latest films against its first, and the readings of each week."""
        return monitor.overview(fresh=True)

    @router.post("/monitoring/baseline", status_code=204)
    def start_a_new_baseline(scanner: Annotated[str, Body(embed=True, examples=["unknown"])]) -> None:
        """Accept a scanner's change: its next 200 films become what later ones are compared with."""
        with store.transaction() as connection:
            if not (scanner.isprintable() and restart_baseline(connection, scanner)):
                raise NoSuchFilm("no film has come from such a scanner")

    @router.get("/readings/export", response_class=StreamingResponse)
    def export(filters: Annotated[ExportFilters, Query()]) -> Response:
        """A ZIP archive with `readings.jsonl` and `films.csv`, which has reviewers' labels."""
        with store.connection() as connection:
            films = matching_ids(connection, filters.query(connection))
        return download(
            store,
            "readings.zip",
            lambda out: export_readings(store, films, out, identified=filters.identified),
        )

    return router
