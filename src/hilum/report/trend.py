"""A patient's films over time. The report and the web app take every number and word from here."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import groupby
from statistics import fmean
from typing import Generic, NamedTuple, TypeVar

from hilum.reading.reading import Reading
from hilum.reading.wording import capitalised, percent, plural, whole_percent

Film = TypeVar("Film")

When = datetime | float
"""When a film was taken: a local time, or a number of days such as those since admission.

A time of exactly midnight stands for a date whose time of day is not known.
"""


class Baseline(NamedTuple):
    """What a film is compared with: the mean opaque share of the `films` at the time named `label`."""

    label: str
    involved: float
    films: int


@dataclass(frozen=True)
class Point(Generic[Film]):
    """A film in a trend. `film` is whatever the caller knows it by.

    `day` is its place on a chart's axis, and `label` its time in words, such as `day 3` or `day 3, 06:00`.
    Films whose order is not known have the same `day`. `involved` is the opaque share of the lungs.
    """

    film: Film
    reading: Reading | None
    day: float
    label: str
    involved: float | None
    baseline: Baseline | None

    @property
    def change(self) -> float | None:
        """`involved` less the baseline's, between the rounded shares that are shown."""
        if self.involved is None or self.baseline is None:
            return None
        return _points(self.involved, self.baseline) / 100


def trend(films: Iterable[tuple[When, Reading | None, Film]]) -> list[Point[Film]]:
    """One patient's films, the earliest first, in whatever order they come. Their times are all of one kind.

    Days are calendar days from the first film's. Each film is compared with the last earlier time that has a
    measurement. Films of one time are not compared with each other, since nothing says which came first.
    """
    given = list(films)
    times = _times([when for when, *_ in given])
    ordered = sorted(zip(times, given, strict=True), key=lambda each: (each[0], _order(each[1][1])))
    points: list[Point[Film]] = []
    baseline = None
    for (day, label), group in groupby(ordered, key=lambda each: each[0]):
        together = [
            Point(film, reading, day, label, _involved(reading), baseline) for _, (_, reading, film) in group
        ]
        points += together
        baseline = _mean(together) or baseline
    return points


def change_in_words(point: Point) -> str:
    """Such as `up 12 points from 50% on day 2`; empty for a film with nothing to compare."""
    return "" if point.involved is None else _change(point.involved, point.baseline)


def summary(points: Sequence[Point]) -> str:
    """A trend's headline: its last measurement and the change to it. Empty if it has no measurement."""
    measured = [point for point in points if point.involved is not None]
    if not measured or not (mean := _mean([each for each in measured if each.day == measured[-1].day])):
        return ""
    share = f"{percent(mean.involved)} of the lungs involved"
    if mean.films > 1:
        share += f" (the mean of {mean.films} films, whose order is not known)"
    clauses = filter(None, [share, _change(mean.involved, measured[-1].baseline)])
    later = f" The latest film, on {points[-1].label}, has no measurement." * (
        points[-1].day > measured[-1].day
    )
    return f"{capitalised(mean.label)}: {', '.join(clauses)}.{later}"


def chart_line(points: Sequence[Point]) -> list[tuple[float, float]]:
    """The day and the mean opaque share of each time that has a measurement."""
    means = ((day, _mean(list(group))) for day, group in groupby(points, key=lambda point: point.day))
    return [(day, mean.involved) for day, mean in means if mean]


def day_ticks(points: Sequence[Point], most: int = 8) -> list[float]:
    """Round days for a chart's axis, from at or before the first film to at or after the last."""
    first, last = points[0].day, points[-1].day
    least = max((last - first) / (most - 1), 1)
    power = 10 ** math.floor(math.log10(least))
    step = next(power * each for each in (1, 2, 5, 10) if power * each >= least)
    start, stop = math.floor(first / step), math.ceil(last / step)
    return [step * each for each in range(start, max(stop, start + 1) + 1)]


def _times(whens: Sequence[When]) -> list[tuple[float, str]]:
    """Each film's `day` and `label`. A film with only a date takes the time from all of that date."""
    moments = [when for when in whens if isinstance(when, datetime)]
    if not moments:
        return [(when, f"day {when:g}") for when in whens if not isinstance(when, datetime)]
    start = datetime.combine(min(moments), time.min)
    untimed = {each.date() for each in moments if each.time() == time.min}
    moments = [datetime.combine(each, time.min) if each.date() in untimed else each for each in moments]

    def label(moment: datetime) -> str:
        others = {each for each in moments if each.date() == moment.date()} - {moment}
        same_minute = any(f"{each:%H:%M}" == f"{moment:%H:%M}" for each in others)
        clock = f", {moment:%H:%M}{f':{moment:%S}' * same_minute}" if others else ""
        return f"day {(moment - start).days}{clock}"

    return [((moment - start) / timedelta(days=1), label(moment)) for moment in moments]


def _involved(reading: Reading | None) -> float | None:
    return reading.severity.involved if reading and reading.severity else None


def _order(reading: Reading | None) -> tuple[float, str]:
    """Among films of one time, an order that depends on nothing but the films."""
    involved = _involved(reading)
    return -1 if involved is None else involved, (reading and reading.checksum) or ""


def _mean(together: Sequence[Point]) -> Baseline | None:
    shares = [point.involved for point in together if point.involved is not None]
    return Baseline(together[0].label, fmean(shares), len(shares)) if shares else None


def _points(involved: float, baseline: Baseline) -> int:
    return whole_percent(involved) - whole_percent(baseline.involved)


def _change(involved: float, baseline: Baseline | None) -> str:
    if baseline is None:
        return ""
    points = _points(involved, baseline)
    change = f"{'up' if points > 0 else 'down'} {plural(abs(points), 'point')}" if points else "unchanged"
    mean = f", the mean of {baseline.films} films" * (baseline.films > 1)
    return f"{change} from {percent(baseline.involved)}{mean} on {baseline.label}"
