"""A stored film's line in the worklist, and the query that finds such lines."""

import sqlite3
import unicodedata
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any, Literal

from hilum.reading import Reading
from hilum.reading import run as triage
from hilum.report.wording import likeliest

Origin = Literal["upload", "dicom"]

OUTCOMES = ("positive", "uncertain", "waiting", "ok", "negative", "unsuitable", "error", "skipped")
"""In the worklist's order: those of a reading, `waiting` for one, and `skipped` by the node's rules."""


@dataclass(frozen=True)
class Entry:
    """`name` is an upload's file name, or the AE title that sent the film. All its text is untrusted.

    `patient` is the same opaque key for all of a patient's films. `taken` is the header's local time.
    `reason` says why there are no findings. `done` is set by whoever has dealt with the film.
    """

    id: int
    origin: Origin
    name: str | None
    received: datetime
    patient: str | None
    patient_id: str | None
    patient_name: str | None
    accession: str | None
    study_uid: str | None
    instance_uid: str | None
    taken: datetime | None
    modality: str | None
    view: str | None
    body_part: str | None
    outcome: str
    reason: str | None
    probability: float | None
    grade: str | None
    extent: float | None
    involved: float | None
    done: bool

    @classmethod
    def of(cls, row: sqlite3.Row) -> "Entry":
        """From a whole row of the table `films`."""
        values = {field.name: row[field.name] for field in fields(cls)}
        values["received"] = datetime.fromtimestamp(row["received"], UTC)
        values["taken"] = row["taken"] and datetime.fromisoformat(row["taken"])
        values["done"] = bool(row["done"])
        return cls(**values)


@dataclass(frozen=True, kw_only=True)
class Query:
    """Which films to list. Each word of `search` must be in the patient's name or id, the accession number
    or the film's name, whatever its case and accents. `since` is the earliest time of arrival."""

    search: str = ""
    outcomes: tuple[str, ...] = ()
    done: bool | None = None
    origin: Origin | None = None
    view: str | None = None
    grade: str | None = None
    since: datetime | None = None
    order: Literal["urgency", "newest", "oldest"] = "urgency"
    offset: int = 0
    limit: int = 50


@dataclass(frozen=True)
class Page:
    """Some of the `total` films that match a query."""

    entries: tuple[Entry, ...]
    total: int


_ORDERS = {"urgency": "urgency, id", "newest": "id DESC", "oldest": "id"}
_MOST_WORDS = 8


def searchable(text: str) -> str:
    """Text without case or accents, and with spaces between the parts of a DICOM name."""
    letters = unicodedata.normalize("NFKD", text.casefold().replace("^", " ").replace(",", " "))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def summary(reading: Reading) -> dict[str, Any]:
    """The columns of `films` that a reading fills."""
    outcome = triage.outcome(reading)
    _, extent, probability = triage.urgency(reading)
    return {
        "outcome": outcome,
        "reason": reading.reason,
        "probability": reading.pneumonia and reading.pneumonia.probability,
        "grade": likeliest(reading).get("grade"),
        "extent": reading.severity and reading.severity.extent,
        "involved": reading.severity and reading.severity.involved,
        "urgency": urgency(outcome) + 1000 * extent + probability,
    }


def urgency(outcome: str) -> float:
    """The start of an outcome's place in the worklist's order, which is lowest first."""
    return 100_000 * OUTCOMES.index(outcome)


def find(connection: sqlite3.Connection, query: Query) -> Page:
    conditions, values = _conditions(query)
    index = "INDEXED BY films_by_urgency" if conditions else ""
    matches = f"FROM films {index} WHERE {' AND '.join(conditions) or 1}"
    order = _ORDERS[query.order]
    total = connection.execute(f"SELECT count(*) {matches}", values).fetchone()[0]
    if query.offset >= total:
        return Page((), total)
    ids = f"SELECT id {matches} ORDER BY {order} LIMIT ? OFFSET ?"
    rows = connection.execute(
        f"SELECT * FROM films WHERE id IN ({ids}) ORDER BY {order}",
        [*values, min(query.limit, total - query.offset), query.offset],
    )
    return Page(tuple(map(Entry.of, rows)), total)


def _conditions(query: Query) -> tuple[list[str], list[Any]]:
    tests = [
        ("done = ?", query.done),
        ("origin = ?", query.origin),
        ("view = ?", query.view and query.view.upper()),
        ("grade = ?", query.grade),
        ("received >= ?", query.since and query.since.timestamp()),
        *(("instr(words, ?)", word) for word in searchable(query.search).split()[:_MOST_WORDS]),
    ]
    asked = [(test, value) for test, value in tests if value not in (None, "")]
    among = [f"outcome IN ({', '.join('?' * len(query.outcomes))})"] if query.outcomes else []
    return [*among, *(test for test, _ in asked)], [*query.outcomes, *(value for _, value in asked)]
