"""Routes of the worklist: listing films, and adding one."""

import time
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import lru_cache
from tempfile import TemporaryFile
from typing import Annotated, Literal

import anyio
from fastapi import APIRouter, Header, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, BeforeValidator, Field
from starlette.requests import ClientDisconnect

from hilum.reading.wording import VERDICTS
from hilum.service import entry as entries
from hilum.service.review.cases import digest
from hilum.service.settings import Settings
from hilum.service.store import NoRoom, Store

Outcome = Literal[entries.OUTCOMES]  # type: ignore[valid-type]
_Date = Annotated[datetime, BeforeValidator(datetime.fromisoformat)]  # or 20200401 would be seconds from 1970

_VERDICTS = VERDICTS | {"waiting": "waiting to be read", "skipped": "skipped"}
_FILE = {"requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string"}}}}}


@dataclass(frozen=True)
class Line(entries.Entry):
    """A film in the worklist. `name` is an upload's file name, or the AE title that sent the film."""

    verdict: str


def line_of(entry: entries.Entry) -> Line:
    return Line(**asdict(entry), verdict=_VERDICTS[entry.outcome])


class Worklist(BaseModel):
    """Some of the `total` films that match. `counts`, by outcome, heed no filter but `done`."""

    films: list[Line]
    total: int
    counts: dict[str, int]


class Filters(BaseModel, extra="forbid"):  # a mistyped filter would otherwise list every film
    search: str = Field("", max_length=200, description="Words of a name, an id or an accession number")
    outcomes: tuple[Outcome, ...] = ()
    done: bool | None = None
    origin: entries.Origin | None = None
    view: str | None = None
    grade: str | None = None
    since: datetime | None = Field(None, gt=datetime(1971, 1, 1), description="Of arrival")
    order: Literal["urgency", "newest", "oldest"] = "urgency"
    offset: int = Field(0, ge=0, lt=2**63)
    limit: int = Field(50, ge=1, le=500)


def unless_unchanged(store: Store, request: Request, response: Response) -> None:
    """End a poll with 304, before any query, if nothing was written since its last answer."""
    tag = response.headers["ETag"] = f'"{digest(store.revision, request.url.query)}"'
    if request.headers.get("if-none-match") == tag:
        raise HTTPException(304, headers={"ETag": tag})


def routes(store: Store, settings: Settings) -> APIRouter:
    router = APIRouter(prefix="/api/films", tags=["Films"])

    @lru_cache(maxsize=3)
    def counts(revision: int, done: bool | None) -> dict[str, int]:
        """Kept until the next write, since each letter of a search asks again."""
        with store.connection() as connection:
            return entries.tally(connection, done)

    @router.get("")
    def list_films(filters: Annotated[Filters, Query()], request: Request, response: Response) -> Worklist:
        """The worklist, by default the most urgent first. Send its `ETag` as `If-None-Match` to poll."""
        unless_unchanged(store, request, response)
        page = store.worklist(entries.Query(**dict(filters)))
        return Worklist(
            films=list(map(line_of, page.entries)),
            total=page.total,
            counts=counts(store.revision, filters.done),
        )

    @router.post("", status_code=201, max_body_size=settings.max_upload, openapi_extra=_FILE)
    async def add_film(
        request: Request,
        response: Response,
        content_type: Annotated[str, Header(include_in_schema=False)] = "",
        name: Annotated[str | None, Query(description="Shown in the worklist; never a path")] = None,
        patient_id: Annotated[str | None, Query(description="For a film whose header has none")] = None,
        taken: Annotated[_Date | None, Query(description="For a film whose header has no date")] = None,
        wait: Annotated[float, Query(ge=0, le=120, description="Seconds to wait for the reading")] = 0,
    ) -> Line:
        """Store the DICOM, PNG, JPEG or TIFF file in the body, to be read. One already stored gives 200."""
        if content_type.startswith("multipart/"):
            raise HTTPException(415, "send the file itself as the body, as with curl --data-binary @FILE")
        try:
            with TemporaryFile(dir=store.incoming) as file:
                async for chunk in request.stream():
                    await run_in_threadpool(file.write, chunk)
                file.seek(0)
                entry, new = await run_in_threadpool(
                    store.add, file, name=name, patient_id=patient_id, taken=taken
                )
        except ClientDisconnect:
            raise HTTPException(400, "the upload was cut short") from None
        except OSError as error:
            raise NoRoom(f"the film cannot be written to disk: {str(error.strerror).lower()}") from error
        response.status_code = 201 if new else 200
        deadline = time.monotonic() + wait
        while entry.outcome == "waiting" and time.monotonic() < deadline:
            await anyio.sleep(0.05)  # waiting in the store would hold a thread that other requests need
            entry = await run_in_threadpool(store.get, entry.id)
        return line_of(entry)

    return router
