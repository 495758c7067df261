"""Routes of the worklist: listing films, and adding one."""

import re
import sqlite3
import time
from dataclasses import fields
from datetime import datetime
from functools import lru_cache
from tempfile import TemporaryFile
from typing import Annotated, Literal
from zlib import crc32

import anyio
from fastapi import APIRouter, Header, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, BeforeValidator, Field
from starlette.requests import ClientDisconnect

from hilum.errors import HilumError
from hilum.service import query as queries
from hilum.service.settings import Settings
from hilum.service.store import NoRoom, Store
from hilum.service.stored_film import OUTCOMES, Origin, StoredFilm
from hilum.vocabulary import FINDINGS, Priority, finding_name

Outcome = Literal[OUTCOMES]  # type: ignore[valid-type]

_QUERY_FIELDS = {field.name for field in fields(queries.Query)} - {"finding"}
_FILE = {"requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string"}}}}}


def _parse_time(text: str) -> datetime:
    """pydantic would take 20200401 for seconds since 1970. A `+` that is not escaped arrives as a space."""
    moment = datetime.fromisoformat(re.sub(r"(?<=\d)([T ][\d:.]+) (\d\d(:?\d\d)?)$", r"\1+\2", text))
    if not 1 < moment.year < 9999:  # it could not be moved to another offset
        raise ValueError("the year is not that of a film")
    return moment


class Worklist(BaseModel):
    """Some of the `total` films that match.

    `counts`, by outcome, and `priorities` ignore every filter but `done`. `findings` gives the label of each
    finding that was ever looked for. `read_until` is the time of the latest reading, in seconds since 1970.
    """

    films: list[StoredFilm]
    total: int
    counts: dict[str, int]
    priorities: dict[str, int]
    findings: dict[str, str]
    read_until: float


class Filters(BaseModel, extra="forbid"):  # a mistyped filter would otherwise list every film
    search: str = Field("", max_length=200, description="Words of a name, an id or an accession number")
    outcomes: tuple[Outcome, ...] = ()
    priorities: tuple[Priority, ...] = ()
    finding: str | None = Field(
        None, description="One that is positive or uncertain, such as effusion", examples=["pneumonia"]
    )
    done: bool | None = Field(None, examples=[False])
    origin: Origin | None = None
    view: str | None = None
    grade: str | None = None
    since: datetime | None = Field(None, gt=datetime(1971, 1, 1), description="Of arrival")
    order: Literal["urgency", "newest", "oldest"] = "urgency"

    def query(self, connection: sqlite3.Connection) -> queries.Query:
        known = queries.known_findings(connection)
        finding = self.finding if self.finding in known else self.finding and finding_name(self.finding)
        if finding and finding not in known | FINDINGS:
            raise HilumError(f"finding: no reading has looked for it; there are {', '.join(known) or 'none'}")
        return queries.Query(**self.model_dump(include=_QUERY_FIELDS), finding=finding)


class PageFilters(Filters):
    offset: int = Field(0, ge=0, lt=2**63)
    limit: int = Field(50, ge=1, le=500)


class NeighbourFilters(Filters):
    read_after: float | None = Field(None, description="The `read_until` of the list that was last seen")


class Arrival(BaseModel):
    """A positive film that is to do. It is `ahead` if it is more urgent than the one that was asked about."""

    film: StoredFilm
    ahead: bool


class Neighbours(BaseModel):
    """The films before and after one in the worklist as it is now, and urgent ones that have `arrived`."""

    previous: int | None
    next: int | None
    arrived: list[Arrival]
    read_until: float


class Upload(BaseModel, extra="forbid"):  # a mistyped `patient_id` would otherwise be lost
    name: str | None = Field(None, description="Shown in the worklist; never a path", examples=["film.png"])
    patient_id: str | None = Field(None, description="For a film whose header has none", examples=["7"])
    taken: Annotated[datetime, BeforeValidator(_parse_time)] | None = Field(
        None,
        description="For a film whose header has no date; it may have a time and an offset",
        examples=["2020-04-01"],
    )
    wait: float = Field(0, ge=0, le=120, description="Seconds to wait for the reading", examples=[30])


def unless_unchanged(store: Store, request: Request, response: Response) -> None:
    """End a poll with 304, before any query, if nothing was written since its last answer."""
    tag = response.headers["ETag"] = f'"{store.revision}-{crc32(request.url.query.encode())}"'
    if request.headers.get("if-none-match") == tag:
        raise HTTPException(304, headers={"ETag": tag})


def routes(store: Store, settings: Settings) -> APIRouter:
    router = APIRouter(prefix="/api/films", tags=["Films"])

    @lru_cache(maxsize=3)
    def counts(revision: int, done: bool | None) -> tuple[dict[str, int], dict[str, int]]:
        """Kept until the next write, since each letter of a search asks again."""
        with store.connection() as connection:
            return queries.tally(connection, done)

    @router.get("")
    def list_films(
        filters: Annotated[PageFilters, Query()], request: Request, response: Response
    ) -> Worklist:
        """The worklist, by default the most urgent first. Send its `ETag` as `If-None-Match` to poll."""
        unless_unchanged(store, request, response)
        outcomes, priorities = counts(store.revision, filters.done)
        with store.connection() as connection:
            page = queries.find(connection, filters.query(connection))
            return Worklist(
                films=list(page.films),
                total=page.total,
                counts=outcomes,
                priorities=priorities,
                findings=queries.known_findings(connection),
                read_until=queries.latest_reading(connection),
            )

    @router.get("/{film}/neighbours")
    def neighbours(
        film: int, filters: Annotated[NeighbourFilters, Query()], request: Request, response: Response
    ) -> Neighbours:
        """The films around this one among those that match, and the urgent films read since `read_after`."""
        unless_unchanged(store, request, response)
        store.get(film)
        with store.connection() as connection:
            query, latest = filters.query(connection), queries.latest_reading(connection)
            after = latest if filters.read_after is None else filters.read_after
            return Neighbours(
                previous=queries.neighbour(connection, query, film, forwards=False),
                next=queries.neighbour(connection, query, film, forwards=True),
                arrived=[
                    Arrival(film=StoredFilm.of(row), ahead=row["ahead"])
                    for row in queries.urgent_arrivals(connection, film, after)
                ],
                read_until=latest,
            )

    @router.post("", status_code=201, max_body_size=settings.max_upload, openapi_extra=_FILE)
    async def add_film(
        request: Request,
        response: Response,
        upload: Annotated[Upload, Query()],
        content_type: Annotated[str, Header(include_in_schema=False)] = "",
    ) -> StoredFilm:
        """Store the DICOM file or picture in the body, to be read. A film that is already there gives 200."""
        if content_type.startswith("multipart/"):
            raise HTTPException(415, "send the file itself as the body, as with curl --data-binary @FILE")
        try:
            with TemporaryFile(dir=store.incoming) as file:
                async for chunk in request.stream():
                    await run_in_threadpool(file.write, chunk)
                file.seek(0)
                film, new = await run_in_threadpool(
                    store.add, file, name=upload.name, patient_id=upload.patient_id, taken=upload.taken
                )
        except ClientDisconnect:
            raise HTTPException(400, "the upload was cut short") from None
        except OSError as error:
            raise NoRoom(f"the film cannot be written to disk: {str(error.strerror).lower()}") from error
        response.status_code, request.state.film = 201 if new else 200, film.id
        deadline = time.monotonic() + upload.wait
        while film.outcome == "waiting" and time.monotonic() < deadline:
            await anyio.sleep(0.05)  # waiting in the store would hold a thread that other requests need
            film = await run_in_threadpool(store.get, film.id)
        return film

    return router
