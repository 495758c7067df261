"""Which of a run's films share a patient, and when each was taken. Names and ids go no further than here."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from hilum.data.columns import is_unknown
from hilum.data.header import is_dicom
from hilum.reading.inputs import Entry
from hilum.reading.run import Run, urgency
from hilum.report.trend import Point, When, trend

if TYPE_CHECKING:
    from pydicom import Dataset

    from hilum.data import Row

Facts = dict[str, str]
"""What a DICOM header tells of these: a digest of its `patient`, when it was `taken`, and its `study`."""

MAX_PATIENTS = 100
MAX_FILMS = 60

_DATE_COLUMN = re.compile(r"(acquisition|study)?[ _-]?date([ _-]?time)?|taken", re.IGNORECASE)
_DATE = re.compile(r"(\d{1,4})([./-])(\d{1,2})\2(\d{1,4})(?:[ T,]+(\d{1,2}):(\d\d)(?::(\d\d))? ?([AP]M)?)?")
NOBODY = re.compile(r"anon[a-z]*|unknown|none|n/?a|[\W0]*", re.IGNORECASE)  # what anonymisers leave as an id


@dataclass(frozen=True)
class Trends:
    """`shown` holds the latest films of the most urgent of all the `patients` who have a trend.

    `undated` counts the films of a manifest's patients whose date could not be understood.
    """

    shown: list[list[Point[int]]]
    patients: int
    undated: int


def find_trends(run: Run, films: Iterable[Entry], headers: Iterable[Facts]) -> Trends:
    """The trends among a run's `films`, of the patients with films at two or more times."""
    timed, undated = _by_patient(zip(films, headers, strict=True))
    timed = [each for each in timed if len({*each.values()}) > 1]
    latest = {max(reversed(each), key=each.__getitem__): each for each in timed}
    ranks = sorted(
        (urgency(each), number) for number, each in enumerate(run if timed else ()) if number in latest
    )
    chosen = [latest[number] for _, number in ranks[:MAX_PATIENTS]]
    wanted = {number for each in chosen for number in each}
    readings = {number: each for number, each in enumerate(run if timed else ()) if number in wanted}
    shown = [trend((when, readings[number], number) for number, when in each.items()) for each in chosen]
    return Trends([points[-MAX_FILMS:] for points in shown], len(timed), undated)


def _by_patient(films: Iterable[tuple[Entry, Facts]]) -> tuple[list[dict[int, When]], int]:
    """For each patient, the times of their films by number; and how many dates were not understood."""
    patients: dict[tuple[str, bool], dict[int, When]] = defaultdict(dict)
    written: dict[Path, list[tuple[str, int, list[datetime | None]]]] = defaultdict(list)
    for number, (film, header) in enumerate(films):
        row = film.row if film.row and not is_unknown(film.row.patient or "") else None
        patient = row and _digest(row.manifest, row.patient)
        if row and patient and (day := row.number("day")) is not None:
            patients[patient, False][number] = day
        elif row and patient and (date := _date_cell(row)):
            written[row.manifest].append((patient, number, _readings_of(date)))
        elif (patient := patient or header.get("patient")) and "taken" in header:
            patients[patient, True][number] = datetime.fromisoformat(header["taken"])
    undated = 0
    for dates in written.values():
        for (patient, number, _), when in zip(dates, _settled([both for *_, both in dates]), strict=True):
            undated += when is None
            if when:
                patients[patient, True][number] = when
    return list(patients.values()), undated


def _date_cell(row: "Row") -> str | None:
    cells = (cell for column, cell in row.cells.items() if _DATE_COLUMN.fullmatch(column))
    return next((cell for cell in cells if not is_unknown(cell)), None)


def _readings_of(date: str) -> list[datetime | None]:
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
            return datetime(int(year) + 2000 * (len(year) == 2), int(month), int(day), hour, minute, seconds)
        return None

    if len(first) == 4:
        return [moment(first, second, third)] * 2
    return [
        moment(third, second, first),
        moment(third, *((second, first) if mark == "." else (first, second))),
    ]


def _settled(dates: list[list[datetime | None]]) -> list[datetime | None]:
    """A manifest writes all its dates one way, so one `13/03/2021` settles every `04/03/2021`."""
    ways = [way for way in (0, 1) if all(both[way] for both in dates if any(both))]
    return [both[ways[0]] if len(ways) == 1 else both[0] if both[0] == both[1] else None for both in dates]


def header_facts(path: Path) -> Facts:
    with suppress(Exception):  # whatever is wrong with a file, its reading says so
        if is_dicom(path):
            from hilum.film.formats.dicom.header import read_header

            with path.open("rb") as file:
                header, _ = read_header(file)
            who = [
                str(header.get(tag) or "").strip()
                for tag in ("PatientID", "IssuerOfPatientID", "PatientBirthDate")
            ]
            facts = {
                "patient": None if NOBODY.fullmatch(who[0]) else _digest(*who),
                "taken": taken_at(header),
                "study": header.get("StudyInstanceUID"),
            }
            return {name: str(fact) for name, fact in facts.items() if fact}
    return {}


def taken_at(header: "Dataset") -> datetime | None:
    """When a DICOM film was taken, by the most exact of the header's dates that is valid."""
    from pydicom.valuerep import DT

    stamps = [header.get("AcquisitionDateTime")] + [
        (date := header.get(f"{event}Date")) and f"{date}{header.get(f'{event}Time') or ''}"
        for event in ("Acquisition", "Content", "Series", "Study")
    ]
    for stamp in filter(None, stamps):
        with suppress(ValueError):
            moment = DT(str(stamp).replace(":", ""))
            return datetime.combine(moment.date(), moment.time())
    return None


def _digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:32]
