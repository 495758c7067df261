"""When a DICOM film was taken."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, time, timedelta
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydicom import Dataset

_OLD_DATE = re.compile(r"^(\d{4})[./-](\d\d)[./-](\d\d)")  # as ACR-NEMA and careless anonymisers write it


def taken_at(header: "Dataset") -> datetime | None:
    """When a DICOM film was taken, by the local clock."""
    return (moment := taken_with_offset(header)) and moment.replace(tzinfo=None)


def taken_with_offset(header: "Dataset") -> datetime | None:
    """The most exact valid date, at the first time given for that day, with that time's offset if any."""
    stamps = [(header.get("AcquisitionDateTime"), None)] + [
        (header.get(f"{event}Date"), header.get(f"{event}Time"))
        for event in ("Acquisition", "Content", "Series", "Study")
    ]
    moments = [moment for date, clock in stamps if date and (moment := _moment(str(date), str(clock or "")))]
    timed = (each for each in moments if each.date() == moments[0].date() and each.time() != time.min)
    if (moment := next(timed, None)) is None:
        return moments[0].replace(tzinfo=None) if moments else None
    with suppress(ValueError):
        zone = moment.tzinfo or datetime.strptime(str(header.get("TimezoneOffsetFromUTC")), "%z").tzinfo
        return moment.replace(tzinfo=zone)
    return moment


def on_one_clock(moments: Sequence[datetime]) -> list[datetime]:
    """Times without offsets, as the clock of the earliest one that has an offset shows them.

    One that has no offset stays as it is. Only a bare date comes out as exactly midnight.
    """
    first = min(
        (each for each in moments if each.tzinfo), key=lambda each: (each, each.utcoffset()), default=None
    )

    def local(moment: datetime) -> datetime:
        shown = moment.astimezone(first.tzinfo if first else None).replace(tzinfo=None)
        return shown + timedelta(microseconds=shown.time() == time.min)

    return [local(each) if each.tzinfo else each for each in moments]


def _moment(date: str, clock: str) -> datetime | None:
    """A whole date, with its time if that is valid. pydicom would take `2021.03.04` for 1 January."""
    from pydicom.valuerep import DT

    date = _OLD_DATE.sub(r"\1\2\3", date)
    for text in ((date + clock).replace(":", ""), date[:8]) if re.match(r"\d{8}", date) else ():
        with suppress(ValueError):
            moment = DT(text)
            return datetime.combine(moment.date(), moment.timetz())
    return None
