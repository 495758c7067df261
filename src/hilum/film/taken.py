"""When a DICOM film was taken."""

import re
from contextlib import suppress
from datetime import datetime, time
from itertools import chain
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydicom import Dataset

_OLD_DATE = re.compile(r"^(\d{4})[./-](\d\d)[./-](\d\d)")  # as ACR-NEMA and careless anonymisers write it


def taken_at(header: "Dataset") -> datetime | None:
    """When a DICOM film was taken: its most exact valid date, at the first time given for that day."""
    stamps = [(header.get("AcquisitionDateTime"), None)] + [
        (header.get(f"{event}Date"), header.get(f"{event}Time"))
        for event in ("Acquisition", "Content", "Series", "Study")
    ]
    moments = [moment for date, clock in stamps if date and (moment := _moment(str(date), str(clock or "")))]
    timed = (each for each in moments if each.date() == moments[0].date() and each.time() != time.min)
    return next(chain(timed, moments), None)


def _moment(date: str, clock: str) -> datetime | None:
    """A whole date, with its time if that is valid. pydicom would take `2021.03.04` for 1 January."""
    from pydicom.valuerep import DT

    date = _OLD_DATE.sub(r"\1\2\3", date)
    for text in ((date + clock).replace(":", ""), date[:8]) if re.match(r"\d{8}", date) else ():
        with suppress(ValueError):
            moment = DT(text)
            return datetime.combine(moment.date(), moment.time())
    return None
