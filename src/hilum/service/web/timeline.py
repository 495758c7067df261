"""A stored patient's films over time."""

from pydantic import BaseModel

from hilum.report.trend import change_in_words, day_ticks, trend
from hilum.service.store import Store
from hilum.service.web.worklist import Line, line_of


class Step(BaseModel):
    """`day` counts from the first film. `change` is in the opaque share of the lungs since the last film."""

    film: Line
    day: float
    change: float | None
    change_in_words: str


class Course(BaseModel):
    """`steps` are the earliest first. Films without a date cannot be placed. `ticks` are days for a chart."""

    steps: list[Step]
    undated: list[Line]
    ticks: list[float]


def course_of(store: Store, film: int) -> Course:
    entries = store.patient_films(film)
    points = trend((each.taken, store.reading(each.id, arrays=False), each) for each in entries if each.taken)
    steps = [
        Step(
            film=line_of(point.film),
            day=point.day,
            change=point.change,
            change_in_words=change_in_words(point),
        )
        for point in points
    ]
    undated = [line_of(each) for each in entries if not each.taken]
    return Course(steps=steps, undated=undated, ticks=day_ticks(points) if points else [])
