"""Routes of review and of a blinded reader study, which share all but what a film is opened with."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache, partial
from tempfile import TemporaryFile
from typing import IO, Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse
from starlette.background import BackgroundTask

from hilum.errors import HilumError
from hilum.evaluation.ratings import MODEL, TRUTH
from hilum.reading import Reader
from hilum.service.review.cases import Cases, ManifestCases, WorklistCases
from hilum.service.review.export import export_review, export_study
from hilum.service.review.labels import RATINGS
from hilum.service.review.ledger import Ledger
from hilum.service.review.marks import Name
from hilum.service.review.queue import Place, Queue, place_of, queue_of
from hilum.service.review.sheet import Change, Sheet, hand_in, open_sheet
from hilum.service.settings import Settings
from hilum.service.store import NoRoom, NoSuchFilm, Store
from hilum.service.web.pictures import grey_levels

_TYPES = ("opacity", "ggo", "consolidation")
_SEATS_KEPT = 16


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
    seated = lru_cache(_SEATS_KEPT)(partial(Ledger, store, cases))  # a ledger keeps its shuffle

    def ledger_of(
        rater: Annotated[Name, Query(description="Each rater has their own order and marks")],
    ) -> Ledger:
        if rater.casefold() in (MODEL, TRUTH):
            raise HilumError(f"a rater cannot be called {MODEL} or {TRUTH}")
        return seated(rater.casefold())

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
        return queue_of(ledger, offset, limit)

    @router.get("/films/{key}")
    def open_film(ledger: Annotated[Ledger, Depends(ledger_of)], key: str) -> Sheet:
        """The film's saved marks, or those to start from."""
        return open_sheet(ledger, key, choices)

    @router.put("/films/{key}")
    def save_marks(ledger: Annotated[Ledger, Depends(ledger_of)], key: str, change: Change) -> dict[str, int]:
        """Gives the new `version`, or 409 and saves nothing if someone has saved since the one sent."""
        return {"version": hand_in(ledger, key, change)}

    @router.get("/films/{key}/place")
    def place_in_queue(ledger: Annotated[Ledger, Depends(ledger_of)], key: str) -> Place:
        """The films before and after it."""
        return place_of(ledger, key)

    @router.get("/films/{key}/pixels", response_class=Response)
    def film_pixels(ledger: Annotated[Ledger, Depends(ledger_of)], key: str) -> Response:
        """Rows of little-endian 16-bit grey levels, `X-Width` by `X-Height`."""
        return grey_levels(ledger.cases.case(key).row.path)


def _download(store: Store, name: str, write: Callable[[IO[bytes]], None]) -> Response:
    """The archive is first made whole, in a nameless file, so a failure is an error and leaves nothing."""
    with ExitStack() as stack:
        try:
            write(file := stack.enter_context(TemporaryFile(dir=store.incoming)))
        except OSError as error:
            raise NoRoom(f"the export cannot be written: {str(error.strerror).lower()}") from error
        closing = BackgroundTask(stack.pop_all().close)
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Content-Length": str(file.tell())}
    file.seek(0)
    return StreamingResponse(iter(lambda: file.read(2**20), b""), 200, headers, "application/zip", closing)
