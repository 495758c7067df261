"""Routes of one stored film: its reading, its pictures, its patient's timeline, and its deletion."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel

from hilum.film.save import mask_png
from hilum.reading import Reading
from hilum.reading.orientation import UPRIGHT
from hilum.service.store import NoSuchFilm, Store
from hilum.service.stored_film import StoredFilm
from hilum.service.web import pictures
from hilum.service.web.login import only
from hilum.service.web.timeline import Timeline, timeline_of
from hilum.service.web.words import Words, words_of
from hilum.service.web.worklist import Outcome, unless_unchanged
from hilum.vocabulary import LUNGS, OPACITY

_THUMBNAIL = "thumbnail.jpg"


class Detail(BaseModel):
    """`reading` is a line of `readings.jsonl`, once there is one.

    `turns` anticlockwise set the film upright, and it is then shown `mirrored`. An `inverted` one is a
    negative.
    """

    film: StoredFilm
    reading: dict[str, object] | None = None
    words: Words | None = None
    turns: int = 0
    mirrored: bool = False
    inverted: bool = False


class DescribedDetail(Detail):
    __doc__ = Detail.__doc__

    reading: Reading | None = None  # type: ignore[assignment]


class Done(BaseModel, extra="forbid"):
    """With `seen`, the outcome that the person saw, the answer is 409 if a finding has come since."""

    done: bool
    seen: Outcome | None = None


Polygon = list[tuple[float, float]]


def routes(store: Store) -> APIRouter:
    router = APIRouter(prefix="/api/films/{film}", tags=["Films"])

    def reading_of(film: int) -> Reading:
        if (reading := store.reading(film)) is None:
            raise NoSuchFilm(f"film {film} has not been read")
        return reading

    @router.get("", responses={200: {"model": DescribedDetail}})
    def get_film(film: int, request: Request, response: Response) -> Detail:
        """The film's line in the worklist, and its reading."""
        unless_unchanged(store, request, response)
        line, reading = store.get(film), store.intact_reading(film)
        if reading is None:
            return Detail(film=line)
        fields = reading.model_dump(mode="json", exclude_none=True)
        orientation = (reading.orientation or UPRIGHT).model_dump(include={"turns", "mirrored", "inverted"})
        return Detail(film=line, reading=fields, words=words_of(reading), **orientation)

    @router.patch("")
    def mark_done(film: int, change: Done) -> StoredFilm:
        """Record that someone has dealt with the film, or take that back."""
        store.mark_done(film, change.done, change.seen)
        return store.get(film)

    @router.delete("", status_code=204, dependencies=[only("admin")])
    def delete_film(film: int) -> None:
        """Remove the film with its reading, pictures, unsent results and reviews."""
        store.delete(store.get(film).id)

    @router.get("/course")
    def patient_timeline(film: int, request: Request, response: Response) -> Timeline:
        """All films of this film's patient, with the change in lung involvement to each."""
        unless_unchanged(store, request, response)
        return timeline_of(store, film)

    @router.get("/pixels", response_class=Response)
    def film_pixels(film: int) -> Response:
        """Rows of little-endian 16-bit grey levels, `X-Width` by `X-Height`."""
        return pictures.grey_levels(store.path(store.get(film).id))

    @router.get("/outlines")
    def mask_outlines(film: int) -> dict[str, list[Polygon] | None]:
        """Each mask's edges, as polygons of `x, y` in the film's pixels. One inside another is a hole."""
        masks = dict.fromkeys((LUNGS, OPACITY)) | reading_of(film).mask_arrays
        return {name: pictures.outlines(mask) for name, mask in masks.items()}

    @router.get("/{layer}.png", response_class=Response)
    def layer_picture(film: int, layer: Annotated[str, Path(examples=["lungs"])]) -> Response:
        """A mask at the film's size, such as `lungs` or `heart`; or `heat`, small and transparent."""
        reading = reading_of(film)
        if (pixels := reading.heat if layer == "heat" else reading.mask_arrays.get(layer)) is None:
            raise NoSuchFilm(f"the reading of film {film} has no such layer")
        return Response((pictures.heat_png if layer == "heat" else mask_png)(pixels), media_type="image/png")

    @router.get(f"/{_THUMBNAIL}", response_class=Response)
    def thumbnail(film: int) -> Response:
        """The film, small, with its masks."""
        try:
            jpeg = (store.folder(store.get(film).id) / _THUMBNAIL).read_bytes()
        except FileNotFoundError:
            jpeg = pictures.thumbnail(store.path(film), reading_of(film))
            store.keep(film, {_THUMBNAIL: jpeg})
        return Response(jpeg, media_type="image/jpeg")

    return router
