"""A stored patient's films over time. Every number and word comes from the report's trend."""

from pydantic import BaseModel

from hilum.film.taken import on_one_clock
from hilum.reading.wording import capitalised, plural
from hilum.report.trend import change_in_words, chart_line, day_ticks, summary, trend
from hilum.service.store import Store
from hilum.service.stored_film import StoredFilm


class Step(BaseModel):
    """`day` is the film's place on a chart's axis, and `label` its time in words.

    `change` is in the opaque share of the lungs, and `change_in_words` says what it is compared with.
    """

    film: StoredFilm
    day: float
    label: str
    change: float | None
    change_in_words: str


class Timeline(BaseModel):
    """`steps` are the earliest first. Films without a date cannot be placed.

    `line` holds the days and shares that a chart joins, and `ticks` the days of its axis. `notes` say why
    other films with this id are left out.
    """

    summary: str
    steps: list[Step]
    undated: list[StoredFilm]
    line: list[tuple[float, float]]
    ticks: list[float]
    notes: list[str]


def timeline_of(store: Store, film: int) -> Timeline:
    films, apart = store.patient_films(film)
    dated = [each for each in films if each.taken]
    times = on_one_clock([each.taken for each in films if each.taken])
    readings = (store.intact_reading(each.id) for each in dated)
    points = trend(zip(times, readings, dated, strict=True))
    steps = [
        Step(
            film=point.film,
            day=point.day,
            label=capitalised(point.label),
            change=point.change,
            change_in_words=change_in_words(point),
        )
        for point in points
    ]
    return Timeline(
        summary=summary(points),
        steps=steps,
        undated=[each for each in films if not each.taken],
        line=chart_line(points),
        ticks=day_ticks(points) if points else [],
        notes=[
            f"Left out: {plural(count, 'other film')} with such an id, as {why}."
            for why, count in apart.items()
        ],
    )
