"""Which of a run's films share a patient, and when each was taken. Names and ids go no further than here."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from hilum.data import Row
from hilum.data.columns import is_unknown
from hilum.data.dates import parse_dates
from hilum.data.header import is_dicom
from hilum.data.inputs import InputFilm
from hilum.film.patient import PatientKey, header_text, holds_digest, surely_same
from hilum.film.taken import on_one_clock, taken_with_offset
from hilum.reading.priority import urgency
from hilum.reading.run import Run
from hilum.report.trend import Point, When, trend

Facts = dict[str, Any]
"""What a DICOM header tells of these: the key of its `patient`, when it was `taken`, and its `study`."""

MAX_PATIENTS = 100
MAX_FILMS = 60

_DATE_COLUMN = re.compile(r"(acquisition|study)?[ _-]?date([ _-]?time)?|taken", re.IGNORECASE)


@dataclass(frozen=True)
class Trends:
    """`shown` holds the latest films of the most urgent of all the `patients` who have a trend.

    `undated` counts the films of a manifest's patients whose date could not be understood.
    `doubts` say why films with one id were kept apart.
    """

    shown: list[list[Point[int]]]
    patients: int
    undated: int
    doubts: list[str]


class _TimedFilm(NamedTuple):
    number: int
    patient: PatientKey
    when: When


def find_trends(run: Run, films: Iterable[InputFilm], headers: Iterable[Facts]) -> Trends:
    """The trends among a run's `films`, of the patients with films that were read at two or more times."""
    dated, undated = _timed_films(zip(films, headers, strict=True))
    patients = surely_same([film.patient for film in dated])
    timelines = (each for group in patients.groups for each in _timelines([dated[index] for index in group]))
    timed = [each for each in timelines if len({*each.values()}) > 1]
    ranks = {number: urgency(each) for number, each in enumerate(run if timed else ()) if each.status == "ok"}
    latest = {}
    for each in timed:
        read = {number: when for number, when in each.items() if number in ranks}
        if len({*read.values()}) > 1:
            last = max(read.values())
            latest[min((number for number in read if read[number] == last), key=ranks.__getitem__)] = each
    chosen = [latest[number] for number in sorted(latest, key=lambda n: (ranks[n], n))[:MAX_PATIENTS]]
    wanted = {number for each in chosen for number in each}
    readings = {number: each for number, each in enumerate(run if chosen else ()) if number in wanted}
    shown = [trend((when, readings[number], number) for number, when in each.items()) for each in chosen]
    return Trends([points[-MAX_FILMS:] for points in shown], len(latest), undated, patients.notes)


def header_facts(path: Path) -> Facts:
    with suppress(Exception):  # whatever is wrong with a file, its reading says so
        if is_dicom(path):
            from hilum.film.formats.dicom.header import read_header

            with path.open("rb") as file:
                header, _ = read_header(file)
            taken, study = taken_with_offset(header), header_text(header, "StudyInstanceUID")
            return {"patient": PatientKey.of(header), "taken": taken and taken.isoformat(), "study": study}
    return {}


def _timed_films(films: Iterable[tuple[InputFilm, Facts]]) -> tuple[list[_TimedFilm], int]:
    """The films that have a patient and a time, and how many others have a date that was not understood."""
    timed: list[_TimedFilm] = []
    written: dict[Path, list[tuple[int, PatientKey, str]]] = defaultdict(list)
    for number, (film, header) in enumerate(films):
        row = film.row
        if not (patient := _patient(row, PatientKey(*header.get("patient", ())))):
            continue
        if row and (day := row.number("day")) is not None:
            timed.append(_TimedFilm(number, patient, day))
        elif row and (date := _date_cell(row)):
            written[row.manifest].append((number, patient, date))
        elif header.get("taken"):
            timed.append(_TimedFilm(number, patient, datetime.fromisoformat(header["taken"])))
    undated = 0
    for dates in written.values():
        for (number, patient, _), when in zip(dates, parse_dates(date for *_, date in dates), strict=True):
            undated += when is None
            timed += [_TimedFilm(number, patient, when)] if when else []
    return timed, undated


def _timelines(films: list[_TimedFilm]) -> list[dict[int, When]]:
    """One patient's times by film. A number of days cannot be compared with a date, so the two stay apart."""
    dates = {film.number: film.when for film in films if isinstance(film.when, datetime)}
    days = {film.number: film.when for film in films if film.number not in dates}
    return [dict(zip(dates, on_one_clock([*dates.values()]), strict=True)), days]


def _patient(row: Row | None, header: PatientKey) -> PatientKey:
    """An id that a manifest's author gave holds only within that manifest."""
    if row is None:
        return header
    is_local = row.patient and not holds_digest(row.patient)
    source = f"{row.manifest}:{row.source or ''}" if is_local else row.source
    return header.with_cells(row.patient, source, row.label("sex"))


def _date_cell(row: Row) -> str | None:
    cells = (cell for column, cell in row.cells.items() if _DATE_COLUMN.fullmatch(column))
    return next((cell for cell in cells if not is_unknown(cell)), None)
