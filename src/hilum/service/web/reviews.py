"""Routes of review and of a blinded reader study, which share all but what a film is opened with."""

from collections.abc import Callable
from datetime import datetime
from tempfile import TemporaryFile
from typing import IO, Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from hilum.errors import HilumError
from hilum.evaluation.opinions import MODEL, TRUTH
from hilum.film import film_size
from hilum.reading import Reader
from hilum.service.review.cases import Cases, ManifestCases, WorklistCases
from hilum.service.review.export import export_review, export_study
from hilum.service.review.labels import RATINGS
from hilum.service.review.ledger import Ledger
from hilum.service.review.marks import MarkedBox, Marks, Mask, Name, mask_size
from hilum.service.settings import Settings
from hilum.service.store import NoRoom, NoSuchFilm, Store
from hilum.service.web.pictures import grey_levels

_TYPES = ("opacity", "ggo", "consolidation")


class Queued(BaseModel):
    key: str
    name: str
    state: Literal["new", "started", "done"]
    rater: str | None


class Queue(BaseModel):
    """Some of the `total` films, in the order of review. `next_open` is the first that is not done."""

    films: list[Queued]
    total: int
    begun: int
    done: int
    next_open: str | None


class Place(BaseModel):
    """A film's place in the queue, from 1. `next_open` is the next, going round, that is not done."""

    number: int
    total: int
    done: int
    previous: str | None
    next: str | None
    next_open: str | None


class Sheet(BaseModel):
    """A film to mark. `proposal` is the mask to start from, and `choices` the box types or the ratings."""

    name: str | None
    width: int
    height: int
    turns: int
    mask_size: tuple[int, int]
    proposal: Mask | None
    proposal_origin: str | None
    choices: list[str]
    version: int
    rater: str | None
    saved: datetime | None
    marks: Marks


class Change(BaseModel):
    version: int = Field(ge=0, description="The one that was opened, or that the last save gave")
    rater: Name
    marks: Marks


def review_routes(store: Store, settings: Settings, reader: Reader) -> APIRouter:
    router = APIRouter(prefix="/api/review/{source}", tags=["Review"])
    sources: dict[str, Cases] = {"worklist": WorklistCases(store)}
    types = [*_TYPES, *reader.card.heads.box_types]
    if settings.review:
        sources["manifest"] = manifest = ManifestCases(settings.review)
        types += sorted({box.type for row in manifest.rows.values() for box in row.boxes or ()})

    def ledger_of(source: Literal["worklist", "manifest"]) -> Ledger:
        if source not in sources:
            raise NoSuchFilm("no manifest is under review; start the server with --review films.csv")
        return Ledger(store, sources[source])

    @router.get("/export", response_class=StreamingResponse)
    def export(ledger: Annotated[Ledger, Depends(ledger_of)], only_done: bool = False) -> Response:
        """A ZIP archive with `reviewed.csv`, a manifest for `hilum train`."""
        return _download(store, "reviewed.zip", lambda out: export_review(ledger, out, only_done=only_done))

    _add_marking(router, ledger_of, list(dict.fromkeys(types)))
    return router


def study_routes(store: Store, settings: Settings) -> APIRouter:
    router = APIRouter(prefix="/api/study", tags=["Reader study"])
    cases = ManifestCases(settings.review, True) if settings.review else WorklistCases(store, True)

    def ledger_of(
        rater: Annotated[Name, Query(description="Each rater has their own order and marks")],
    ) -> Ledger:
        if rater.casefold() in (MODEL, TRUTH):
            raise HilumError(f"a rater cannot be called {MODEL} or {TRUTH}")
        return Ledger(store, cases, rater.casefold())

    @router.get("/export", response_class=StreamingResponse)
    def export() -> Response:
        """A ZIP archive with `ratings.csv`, every rater's finished films, for `hilum evaluate --ratings`."""
        return _download(store, "ratings.zip", lambda out: export_study(store, cases, out))

    _add_marking(router, ledger_of, list(RATINGS))
    return router


def _add_marking(router: APIRouter, ledger_of: Callable[..., Ledger], choices: list[str]) -> None:
    @router.get("/films")
    def list_queue(
        ledger: Annotated[Ledger, Depends(ledger_of)],
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=500)] = 50,
    ) -> Queue:
        """The films in the order of review."""
        return _queue(ledger, offset, limit)

    @router.get("/films/{key}")
    def open_film(ledger: Annotated[Ledger, Depends(ledger_of)], key: str) -> Sheet:
        """The film's saved marks, or those to start from."""
        return _sheet(ledger, key, choices)

    @router.put("/films/{key}")
    def save_marks(ledger: Annotated[Ledger, Depends(ledger_of)], key: str, change: Change) -> dict[str, int]:
        """Gives the new `version`, or 409 and saves nothing if someone has saved since the one sent."""
        if ledger.seat and change.marks.done and not change.marks.rating:
            raise HilumError("a film of a reader study is not done without a rating")
        if ledger.seat and change.rater.casefold() != ledger.seat:
            raise HilumError("the body names another rater than the address")
        return {"version": ledger.save(ledger.cases.case(key), change.marks, change.rater, change.version)}

    @router.get("/films/{key}/place")
    def place_in_queue(ledger: Annotated[Ledger, Depends(ledger_of)], key: str) -> Place:
        """The films before and after it."""
        return _place(ledger, key)

    @router.get("/films/{key}/pixels", response_class=Response)
    def film_pixels(ledger: Annotated[Ledger, Depends(ledger_of)], key: str) -> Response:
        """Rows of little-endian 16-bit grey levels, `X-Width` by `X-Height`."""
        return grey_levels(ledger.cases.case(key).row.path)


def _queue(ledger: Ledger, offset: int, limit: int) -> Queue:
    """In a study a film goes by its number, since a file's name often tells the diagnosis."""
    keys, standings = ledger.in_order(), ledger.standings()
    unfinished = [key for key in keys if not (key in standings and standings[key].done)]

    def queued(number: int, key: str) -> Queued:
        name, standing = f"Film {number}" if ledger.seat else ledger.cases.case(key).name, standings.get(key)
        if not standing:
            return Queued(key=key, name=name, state="new", rater=None)
        return Queued(key=key, name=name, state="done" if standing.done else "started", rater=standing.rater)

    films = [queued(number, key) for number, key in enumerate(keys[offset : offset + limit], offset + 1)]
    done = len(keys) - len(unfinished)
    return Queue(
        films=films,
        total=len(keys),
        begun=len(standings.keys() & keys),
        done=done,
        next_open=next(iter(unfinished), None),
    )


def _place(ledger: Ledger, key: str) -> Place:
    keys = ledger.in_order()
    if key not in keys:
        raise NoSuchFilm("the film is not among those to review")
    done = {each for each, standing in ledger.standings().items() if standing.done}
    index = keys.index(key)
    before, after = keys[:index], keys[index + 1 :]
    return Place(
        number=index + 1,
        total=len(keys),
        done=len(done.intersection(keys)),
        previous=before[-1] if before else None,
        next=after[0] if after else None,
        next_open=next((each for each in after + before if each not in done), None),
    )


def _sheet(ledger: Ledger, key: str, choices: list[str]) -> Sheet:
    case = ledger.cases.case(key)
    review, boxes = ledger.review(case.key), case.row.boxes
    width, height = film_size(case.row.path)
    return Sheet(
        name=None if ledger.seat else case.name,
        width=width,
        height=height,
        turns=case.turns,
        mask_size=mask_size(width, height),
        proposal=case.proposed_mask(width, height),
        proposal_origin=case.row.mask_origin if case.row.opacity_mask else None,
        choices=choices,
        version=review.version if review else 0,
        rater=review.rater if review else None,
        saved=review.saved if review else None,
        marks=review.marks
        if review
        else Marks(boxes=None if boxes is None else list(map(MarkedBox.of, boxes))),
    )


def _download(store: Store, name: str, write: Callable[[IO[bytes]], None]) -> Response:
    """The archive is first made whole, in a nameless file, so a failure is an error and leaves nothing."""
    file = TemporaryFile(dir=store.incoming)  # noqa: SIM115 (it is closed with the response's iterator)
    try:
        write(file)
    except OSError as error:
        raise NoRoom(f"the export cannot be written: {str(error.strerror).lower()}") from error
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Content-Length": str(file.tell())}
    file.seek(0)
    return StreamingResponse(
        iter(lambda: file.read(2**20), b""), media_type="application/zip", headers=headers
    )
