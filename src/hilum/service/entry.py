"""A stored film's line in the worklist, and the query that finds such lines."""

import glob
import sqlite3
import unicodedata
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any, Literal

from hilum.reading import Reading
from hilum.reading import priority as triage
from hilum.reading.wording import likeliest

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


_ORDERS = {
    "urgency": ("films_by_urgency", "urgency, id", "ASC", ">"),
    "newest": ("films_by_number", "id", "DESC", "<"),
    "oldest": ("films_by_number", "id", "ASC", ">"),
}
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
    """Walk one index once: to the end of the page, and on from there to count the rest."""
    conditions, values = _conditions(query)
    index, key, direction, beyond = _ORDERS[query.order]
    matches = f"FROM films INDEXED BY {index} WHERE {conditions}"
    order = f"ORDER BY {key} {direction}"
    page = f"SELECT * FROM films WHERE id IN (SELECT id {matches} {order} LIMIT ? OFFSET ?) {order}"
    rows = connection.execute(page, [*values, query.limit, query.offset]).fetchall()
    if not rows:
        total = query.offset and connection.execute(f"SELECT count(*) {matches}", values).fetchone()[0]
        return Page((), total)
    rest = f"SELECT count(*) {matches} AND ({key}) {beyond} (SELECT {key} FROM films WHERE id = ?)"
    more = len(rows) == query.limit and connection.execute(rest, [*values, rows[-1]["id"]]).fetchone()[0]
    return Page(tuple(map(Entry.of, rows)), query.offset + len(rows) + more)


def tally(connection: sqlite3.Connection, done: bool | None = None) -> dict[str, int]:
    """How many films have each outcome."""
    conditions, values = _conditions(Query(done=done))
    counts = f"SELECT outcome, count(*) FROM films WHERE {conditions} GROUP BY outcome"
    return dict.fromkeys(OUTCOMES, 0) | dict(connection.execute(counts, values).fetchall())


def _conditions(query: Query) -> tuple[str, list[Any]]:
    words = searchable(query.search).split()[:_MOST_WORDS]
    tests = [
        ("done = ?", query.done),
        ("origin = ?", query.origin),
        ("view = ?", query.view and query.view.upper()),
        ("grade = ?", query.grade),
        ("received >= ?", query.since and query.since.timestamp()),
        *(("words GLOB ?", f"*{glob.escape(word)}*") for word in words),
    ]
    asked = [(test, value) for test, value in tests if value not in (None, "")]
    among = [f"outcome IN ({', '.join('?' * len(query.outcomes))})"] if query.outcomes else []
    conditions = " AND ".join([*among, *(test for test, _ in asked)]) or "1"
    return conditions, [*query.outcomes, *(value for _, value in asked)]
