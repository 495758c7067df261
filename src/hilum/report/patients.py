"""Which of a run's films share a patient, and when each was taken. Names and ids go no further than here."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from hilum.data.columns import is_unknown
from hilum.data.header import is_dicom
from hilum.data.inputs import Entry
from hilum.reading.priority import urgency
from hilum.reading.run import Run
from hilum.report.dates import parse_dates
from hilum.report.trend import Point, When, trend

if TYPE_CHECKING:
    from pydicom import Dataset

    from hilum.data import Row

Facts = dict[str, str]
"""What a DICOM header tells of these: a digest of its `patient`, when it was `taken`, and its `study`."""

MAX_PATIENTS = 100
MAX_FILMS = 60

_DATE_COLUMN = re.compile(r"(acquisition|study)?[ _-]?date([ _-]?time)?|taken", re.IGNORECASE)
_NO_ID = re.compile(
    r"(anon[a-z]*|unknown|no|none|null|n/?a|removed|redacted|de-?identified|xx+)[ _-]?(patient|id)?", re.I
)
_NO_NUMBER = re.compile(r"[\W_0]*")
_OLD_DATE = re.compile(r"^(\d{4})[./-](\d\d)[./-](\d\d)")  # as ACR-NEMA and careless anonymisers write it


@dataclass(frozen=True)
class Trends:
    """`shown` holds the latest films of the most urgent of all the `patients` who have a trend.

    `undated` counts the films of a manifest's patients whose date could not be understood.
    """

    shown: list[list[Point[int]]]
    patients: int
    undated: int


def find_trends(run: Run, films: Iterable[Entry], headers: Iterable[Facts]) -> Trends:
    """The trends among a run's `films`, of the patients with films that were read at two or more times."""
    timed, undated = _by_patient(zip(films, headers, strict=True))
    timed = [each for each in timed if len({*each.values()}) > 1]
    ranks = {number: urgency(each) for number, each in enumerate(run if timed else ()) if each.status == "ok"}
    latest = {}
    for each in timed:
        read = {number: when for number, when in each.items() if number in ranks}
        if len({*read.values()}) > 1:
            latest[max(reversed(read), key=read.__getitem__)] = each
    chosen = [latest[number] for number in sorted(latest, key=lambda n: (ranks[n], n))[:MAX_PATIENTS]]
    wanted = {number for each in chosen for number in each}
    readings = {number: each for number, each in enumerate(run if chosen else ()) if number in wanted}
    shown = [trend((when, readings[number], number) for number, when in each.items()) for each in chosen]
    return Trends([points[-MAX_FILMS:] for points in shown], len(latest), undated)


def _by_patient(films: Iterable[tuple[Entry, Facts]]) -> tuple[list[dict[int, When]], int]:
    """For each patient, the times of their films by number; and how many dates were not understood."""
    patients: dict[tuple[str, bool], dict[int, When]] = defaultdict(dict)
    written: dict[Path, list[tuple[str, int, str]]] = defaultdict(list)
    for number, (film, header) in enumerate(films):
        row = film.row if film.row and film.row.patient and not _NO_ID.fullmatch(film.row.patient) else None
        patient = row and _digest(row.manifest, row.patient)
        if row and patient and (day := row.number("day")) is not None:
            patients[patient, False][number] = day
        elif row and patient and (date := _date_cell(row)):
            written[row.manifest].append((patient, number, date))
        elif (patient := patient or header.get("patient")) and "taken" in header:
            patients[patient, True][number] = datetime.fromisoformat(header["taken"])
    undated = 0
    for dates in written.values():
        for (patient, number, _), when in zip(dates, parse_dates(date for *_, date in dates), strict=True):
            undated += when is None
            if when:
                patients[patient, True][number] = when
    return list(patients.values()), undated


def _date_cell(row: "Row") -> str | None:
    cells = (cell for column, cell in row.cells.items() if _DATE_COLUMN.fullmatch(column))
    return next((cell for cell in cells if not is_unknown(cell)), None)


def names_nobody(patient_id: str | None) -> bool:
    """Whether a header's patient id is absent, or is what an anonymiser leaves in its place."""
    return not patient_id or bool(_NO_ID.fullmatch(patient_id) or _NO_NUMBER.fullmatch(patient_id))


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
                "patient": None if names_nobody(who[0]) else _digest(*who),
                "taken": taken_at(header),
                "study": header.get("StudyInstanceUID"),
            }
            return {name: str(fact) for name, fact in facts.items() if fact}
    return {}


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


def _digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:32]
