"""Which studies a user asks for: by dates, by a table, or by both."""

import calendar
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import NamedTuple

from hilum.data.columns import LOOKALIKES, is_unknown, lookalike, normalise
from hilum.data.table import Problem, TableError, has_columns, read_table
from hilum.errors import HilumError
from hilum.film.patient import any_spelling, one_spelling
from hilum.pacs.archive import Match
from hilum.pacs.search import Span, StudyQuery, day_of, month_by_month
from hilum.workflows.pull.chest import may_be_chest

KEYS = {"study_uid": "StudyInstanceUID", "accession": "AccessionNumber", "patient": "PatientID"}
"""The columns by which a table can name studies, the most exact first, with their attributes."""

_POINT = r"\d{8}|\d{4}-\d\d-\d\d|\d{6}|\d{4}-\d\d(?!\d)|\d{4}"
_DATES = re.compile(rf"({_POINT})(?:\s*(-|–|\.\.)\s*({_POINT})?)?", re.ASCII)


class Request(NamedTuple):
    """One search. For a table, `rows` are those that hold `value` in their `column`, and name `patients`."""

    query: StudyQuery
    column: str = ""
    value: str = ""
    rows: tuple[int, ...] = ()
    patients: frozenset[str] = frozenset()

    def chosen(self, matches: list[Match]) -> list[Match]:
        """An accession number that several patients have had means those of the rows, if it is theirs."""
        studies = [study for study in matches if study["StudyInstanceUID"] and self._admits(study)]
        return [study for study in studies if any_spelling(study["PatientID"]) in self.patients] or studies

    def padded(self, width: int) -> "Request":
        """The same search for a number with leading zeros up to `width`."""
        value = one_spelling(self.value).zfill(width)
        return self._replace(query=replace(self.query, keys=((KEYS[self.column], value),)), value=value)

    def _admits(self, study: Match) -> bool:
        """A PACS may ignore a key, or match it loosely, and no other patient's films must come of that."""
        if (days := self.query.days) and not days[0] <= (day_of(study) or 0) <= days[1]:
            return False
        return not self.column or one_spelling(study[KEYS[self.column]]) == one_spelling(self.value)


@dataclass(frozen=True, kw_only=True)
class Selection:
    """`dates` is a day, a month, a year or a range of them, such as `20240101-20240331` or `2024-03`.

    `table` has a column of study UIDs, accession numbers or patient ids. With neither, all is wanted.
    """

    dates: str | None = None
    table: str | Path | None = None
    modalities: Sequence[str] = ("CR", "DX")
    any_body_part: bool = False

    def __post_init__(self) -> None:
        if not self.modalities or not all(re.fullmatch("[A-Z]+", each) for each in self.modalities):
            raise HilumError("`modality` takes DICOM's codes between commas, such as CR,DX")

    def requests(self) -> list[Request]:
        days = None if self.dates is None else parse_dates(self.dates)
        if self.table is not None:
            return [
                Request(
                    StudyQuery(((KEYS[column], _literal(value)),), days),
                    column,
                    value,
                    (*rows,),
                    frozenset(filter(None, rows.values())),
                )
                for (column, value), rows in _listed(Path(self.table)).items()
            ]
        spans: list[Span | None] = [*month_by_month(days)] if days else [None]
        return [
            Request(StudyQuery((("ModalitiesInStudy", each),), span))
            for span in spans
            for each in self.modalities
        ]

    def has_modality(self, modalities: str) -> bool:
        """Whether any of a study's or a series' modalities is wanted, or none is stated."""
        return not modalities or not {*re.findall(r"\w+", modalities.upper())}.isdisjoint(self.modalities)

    def wants(self, attributes: Mapping[str, str]) -> bool:
        """Whether a series or a film is wanted, by the attributes that are known of it."""
        return self.has_modality(attributes["Modality"]) and (self.any_body_part or may_be_chest(attributes))


def parse_dates(text: str) -> Span:
    """A range without an end runs to today."""
    try:
        if not (match := _DATES.fullmatch(text.strip())):
            raise ValueError
        first, last = _period(match[1])
        if match[2]:
            last = _period(match[3])[1] if match[3] else date.today()
    except ValueError:
        raise HilumError(
            f"`dates` {text!r} is no date or range; write it as 20240101-20240331, 2024-03 or 2024"
        ) from None
    if first > last:
        raise HilumError(f"`dates` {text!r} ends before it begins")
    return first.toordinal(), last.toordinal()


def _period(text: str) -> tuple[date, date]:
    """The first and the last day of a year, a month or a day."""
    digits = text.replace("-", "")
    year, month, day = int(digits[:4]), digits[4:6], digits[6:]
    if year < 1895:  # before any radiograph, so this is a day and a month
        raise ValueError
    first, last_month = date(year, int(month or 1), int(day or 1)), int(month or 12)
    return first, date(year, last_month, int(day or calendar.monthrange(year, last_month)[1]))


def _literal(value: str) -> str:
    """DICOM cannot escape a wild card or a separator. `?` matches each, and `chosen` drops other matches."""
    return re.sub(r"[*\\,]", "?", re.sub(r"(?<=\d)\.0$", "", value) if value.count(".") == 1 else value)


def _listed(path: Path) -> dict[tuple[str, str], dict[int, str]]:
    """Each column and value's rows, with their patients. A row counts by the most exact key that it fills."""
    spellings = (name.replace(" ", gap) for key in KEYS for name in LOOKALIKES[key] for gap in (" ", "_", ""))
    table = read_table(path, next(([name] for name in spellings if has_columns(path, [name])), []))
    names = [column.lower() for column in table.columns]
    places = {column: names.index(name) for column in KEYS if (name := lookalike(column, names))}
    if not places:
        raise HilumError(f"{path} needs a header row with a column named accession, patient or study_uid")
    listed: dict[tuple[str, str], dict[int, str]] = {}
    problems = list(table.problems)
    for number, cells in zip(table.numbers, table.rows, strict=True):
        column = next((column for column, place in places.items() if not is_unknown(cells[place])), None)
        if column:
            patient = any_spelling(cells[places["patient"]]) if "patient" in places else ""
            try:
                value = normalise("patient", cells[places[column]])  # which refuses a rounded number
                listed.setdefault((column, value), {})[number] = patient
            except ValueError as error:
                problems.append(Problem(number, table.columns[places[column]], str(error)))
    if problems:
        raise TableError(path, problems)
    if not listed:
        raise HilumError(f"{path} lists no study")
    return listed
