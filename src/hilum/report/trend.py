"""A patient's films over time: their order, the change since the last, and the chart of it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Generic, TypeVar

from hilum.reading.reading import Reading
from hilum.reading.wording import plural

Film = TypeVar("Film")

When = datetime | float
"""When a film was taken: a local time, or a number of days such as those since admission."""


@dataclass(frozen=True)
class Point(Generic[Film]):
    """A film in a trend. `film` is whatever the caller knows it by.

    `day` is the number given, or the days since the first film. `involved` is the opaque share of the lungs.
    `change` is that share less the one on the last earlier film that has one, `days_since` days before.
    """

    film: Film
    reading: Reading | None
    day: float
    involved: float | None
    change: float | None = None
    days_since: float | None = None


def trend(films: Iterable[tuple[When, Reading | None, Film]]) -> list[Point[Film]]:
    """One patient's films, the earliest first. Their times are all of one kind.

    A film that was not read keeps its place, and is passed over as a baseline. Films of the same time keep
    their order, and are not compared with each other, since nothing says which came first.
    """
    ordered = sorted(films, key=lambda each: each[0])
    points: list[Point[Film]] = []
    baseline = latest = None
    for when, reading, film in ordered:
        day = (when - ordered[0][0]) / timedelta(days=1) if isinstance(when, datetime) else when  # type: ignore[operator]
        involved = reading.severity.involved if reading and reading.severity else None
        if latest and latest[0] < day:
            baseline = latest
        since = (
            (round(involved - baseline[1], 3), day - baseline[0]) if baseline and involved is not None else ()
        )
        points.append(Point(film, reading, day, involved, *since))
        if involved is not None:
            latest = day, involved
    return points


def change_in_words(point: Point) -> str:
    """Such as `up 12 points in 3 days`; empty for a film with nothing to compare."""
    if point.involved is None or point.change is None or point.days_since is None:
        return ""
    # Between the rounded shares, so that the words agree with the figures beside them.
    points = abs(round(100 * point.involved) - round(100 * round(point.involved - point.change, 3)))
    direction = "up" if point.change > 0 else "down"
    change = f"{direction} {plural(points, 'point')}" if points else "unchanged"
    return f"{change} in {_span(point.days_since)}"


def day_ticks(points: Sequence[Point], most: int = 8) -> list[float]:
    """Round days for a chart's axis, from at or before the first film to at or after the last."""
    first, last = points[0].day, points[-1].day
    least = (last - first or 1) / (most - 1)
    power = 10 ** math.floor(math.log10(least))
    step = next(power * each for each in (1, 2, 5, 10) if power * each >= least)
    step = max(step, 1) if last - first >= 1 else step
    start, stop = math.floor(first / step), math.ceil(last / step)
    return [round(step * each, 6) for each in range(start, max(stop, start + 1) + 1)]


def _span(days: float) -> str:
    if days >= 1.5 or days == 1:
        return plural(round(days), "day")
    return plural(round(24 * days), "hour") if days >= 1 / 24 else "under an hour"
