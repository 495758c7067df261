"""Dates as people write them in a table."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

_DATE = re.compile(r"(\d{1,4})([./-])(\d{1,2})\2(\d{1,4})(?:[ T,]+(\d{1,2}):(\d\d)(?::(\d\d))? ?([AP]M)?)?")


def parse_dates(cells: Iterable[str]) -> list[datetime | None]:
    """A table's dates, with None for one that is invalid or ambiguous.

    A table writes all its dates one way, so one `13/03/2021` settles every `04/03/2021`.
    """
    dates = list(map(_both_ways, cells))
    ways = [way for way in (0, 1) if all(both[way] for both in dates if any(both))]
    return [both[ways[0]] if len(ways) == 1 else both[0] if both[0] == both[1] else None for both in dates]


def _both_ways(date: str) -> list[datetime | None]:
    """A date if the day comes before the month, and if it comes after. The two are often the same."""
    with suppress(ValueError):
        return [datetime.fromisoformat(date).replace(tzinfo=None)] * 2
    if not (match := _DATE.fullmatch(date.upper())):
        return [None, None]
    first, mark, second, third, *clock, half = match.groups()
    hour, minute, seconds = (int(each or 0) for each in clock)
    hour = hour % 12 + 12 * (half == "PM") if half else hour

    def moment(year: str, month: str, day: str) -> datetime | None:
        with suppress(ValueError):
            date = datetime.strptime(f"{year} {month} {day}", "%y %m %d" if len(year) == 2 else "%Y %m %d")
            return date.replace(hour=hour, minute=minute, second=seconds)
        return None

    if len(first) == 4:
        return [moment(first, second, third)] * 2
    return [
        moment(third, second, first),
        moment(third, *((second, first) if mark == "." else (first, second))),
    ]
