"""Routes of one stored film: its reading, its pictures, its patient's course, and its deletion."""

from typing import Annotated, Literal

from fastapi import APIRouter, Body, Request, Response
from pydantic import BaseModel

from hilum.film.save import mask_png
from hilum.reading import Reading, wording
from hilum.reading.overlay import turns_to_upright, was_mirrored
from hilum.service.store import NoSuchFilm, Store
from hilum.service.web import pictures
from hilum.service.web.timeline import Course, course_of
from hilum.service.web.worklist import Line, line_of, unless_unchanged

_THUMBNAIL = "thumbnail.jpg"


class Head(BaseModel):
    """A class head. For the grade, `likeliest` follows the decision."""

    name: str
    likeliest: str
    probabilities: dict[str, float]


class Words(BaseModel):
    """A reading as it is put to people. `sites` are those of its lesions."""

    findings: str
    heads: list[Head]
    sites: list[str]


class Detail(BaseModel):
    """`reading` is a line of `readings.jsonl`, once there is one.

    `turns` anticlockwise set the film upright, and it is then shown `mirrored`.
    """

    film: Line
    reading: dict[str, object] | None = None
    words: Words | None = None
    turns: int = 0
    mirrored: bool = False


class Outlines(BaseModel):
    """Polygons of `x, y` in the film's pixels; one inside another is a hole."""

    lungs: list[list[tuple[float, float]]] | None
    opacity: list[list[tuple[float, float]]] | None


def routes(store: Store) -> APIRouter:
    router = APIRouter(prefix="/api/films/{film}", tags=["Films"])

    def reading_of(film: int) -> Reading:
        if (reading := store.reading(film)) is None:
            raise NoSuchFilm(f"film {film} has not been read")
        return reading

    @router.get("")
    def get_film(film: int, request: Request, response: Response) -> Detail:
        """The film's line in the worklist, and its reading."""
        unless_unchanged(store, request, response)
        line, reading = line_of(store.get(film)), store.reading(film, arrays=False)
        if reading is None:
            return Detail(film=line)
        fields = reading.model_dump(mode="json", exclude_none=True)
        turns, mirrored = turns_to_upright(reading), was_mirrored(reading)
        return Detail(film=line, reading=fields, words=_words(reading), turns=turns, mirrored=mirrored)

    @router.patch("")
    def mark_done(film: int, done: Annotated[bool, Body(embed=True)]) -> Line:
        """Record that someone has dealt with the film, or take that back."""
        store.mark_done(film, done)
        return line_of(store.get(film))

    @router.delete("", status_code=204)
    def delete_film(film: int) -> None:
        """Remove the film with its reading, pictures, unsent results and reviews."""
        store.delete(store.get(film).id)

    @router.get("/course")
    def patient_course(film: int, request: Request, response: Response) -> Course:
        """All films of this film's patient, with the change in lung involvement from each to the next."""
        unless_unchanged(store, request, response)
        return course_of(store, film)

    @router.get("/pixels", response_class=Response)
    def film_pixels(film: int) -> Response:
        """Rows of little-endian 16-bit grey levels, `X-Width` by `X-Height`."""
        return pictures.grey_levels(store.path(store.get(film).id))

    @router.get("/outlines")
    def mask_outlines(film: int) -> Outlines:
        """The edges of the lungs and of the opacity."""
        reading = reading_of(film)
        return Outlines(lungs=pictures.outlines(reading.lungs), opacity=pictures.outlines(reading.opacity))

    @router.get("/{layer}.png", response_class=Response)
    def layer_picture(film: int, layer: Literal["lungs", "opacity", "heat"]) -> Response:
        """A mask at the film's size, or the heat map, small and with transparency."""
        if (pixels := getattr(reading_of(film), layer)) is None:
            raise NoSuchFilm(f"the reading of film {film} has no {layer}")
        return Response((pictures.heat_png if layer == "heat" else mask_png)(pixels), media_type="image/png")

    @router.get(f"/{_THUMBNAIL}", response_class=Response)
    def thumbnail(film: int) -> Response:
        """The film, small, with its lungs and opacity."""
        try:
            jpeg = (store.folder(store.get(film).id) / _THUMBNAIL).read_bytes()
        except FileNotFoundError:
            jpeg = pictures.thumbnail(store.path(film), reading_of(film))
            store.keep(film, {_THUMBNAIL: jpeg})
        return Response(jpeg, media_type="image/jpeg")

    return router


def _words(reading: Reading) -> Words:
    likeliest = wording.likeliest(reading)
    heads = [
        Head(
            name=wording.head_name(head),
            likeliest=wording.class_name(likeliest[head]),
            probabilities={wording.class_name(name): share for name, share in shares.items()},
        )
        for head, shares in (reading.classes or {}).items()
    ]
    return Words(
        findings=wording.findings(reading), heads=heads, sites=list(map(wording.site, reading.lesions or ()))
    )
