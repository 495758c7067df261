"""Dates as people write them in a table."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

_DATE = re.compile(r"(\d{1,4})([./-])(\d{1,2})\2(\d{1,4})(?:[ T,]+(\d{1,2}):(\d\d)(?::(\d\d))? ?([AP]M)?)?")
_SHORT = re.compile(r"\d\d([/-])\d\d?\1\d\d?\b")
_YEARS = range(1000, 9999)  # `01021012` is no day in the year 102, and year 1 is a database's empty date


def parse_dates(cells: Iterable[str]) -> list[datetime | None]:
    """A table's dates, with None for one that is invalid or ambiguous.

    A table writes all its dates one way, so one `13/03/2021` settles every `04/03/2021`.
    """
    texts = list(cells)
    dates = list(map(_both_ways, texts))
    ways = [way for way in (0, 1) if all(both[way] for both in dates if any(both))]
    read = [both[ways[0]] if len(ways) == 1 else both[0] if both[0] == both[1] else None for both in dates]
    short = {text: date for text, date in zip(texts, read, strict=True) if date and _SHORT.match(text)}
    doubtful = short if _year_may_lead(short) else ()
    return _in_one_zone([None if text in doubtful else date for text, date in zip(texts, read, strict=True)])


def _year_may_lead(dates: dict[str, datetime]) -> bool:
    """Whether dates such as `21/03/04` are valid with the year first too, and lie closer together so."""
    others = [date for text in dates if (date := _both_ways(f"20{text}")[0])]
    if not dates or len(others) < len(dates):
        return False
    return max(others) - min(others) < max(dates.values()) - min(dates.values())


def _in_one_zone(dates: list[datetime | None]) -> list[datetime | None]:
    """Local times. Those that state their zone are moved into that of the first."""
    zone = next((date.tzinfo for date in dates if date and date.tzinfo), None)
    return [date.astimezone(zone).replace(tzinfo=None) if date and date.tzinfo else date for date in dates]


def _both_ways(date: str) -> list[datetime | None]:
    """A date if the day comes before the month, and if it comes after. The two are often the same."""
    with suppress(ValueError):
        stated = datetime.fromisoformat(date)
        return [stated if stated.year in _YEARS else None] * 2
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
