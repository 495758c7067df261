"""Finding stored films for the worklist."""

import glob
import sqlite3
import unicodedata
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, get_args

from hilum.service.stored_film import OUTCOMES, Origin, StoredFilm
from hilum.vocabulary import Priority

_ORDERS = {
    "urgency": ("films_by_urgency", ("urgency", "id"), True),
    "newest": ("films_by_number", ("id",), False),
    "oldest": ("films_by_number", ("id",), True),
}
_MOST_WORDS = 8
_MOST_ARRIVALS = 50


@dataclass(frozen=True, kw_only=True)
class Query:
    """Which films to list.

    Each word of `search` must be in the patient's name or id, the accession number or the film's name,
    whatever its case and accents. The `finding` must be positive or uncertain. `since` is the earliest time
    of arrival.
    """

    search: str = ""
    outcomes: tuple[str, ...] = ()
    priorities: tuple[str, ...] = ()
    finding: str | None = None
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

    films: tuple[StoredFilm, ...]
    total: int


def searchable(text: str) -> str:
    """Text without case or accents, and with spaces between the parts of a DICOM name."""
    letters = unicodedata.normalize("NFKD", text.casefold().replace("^", " ").replace(",", " "))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def find(connection: sqlite3.Connection, query: Query) -> Page:
    """Walk one index once: to the end of the page, and on from there to count the rest."""
    matches, values = _matches(query)
    order, beyond = _direction(query, forwards=True)
    page = f"SELECT * FROM films WHERE id IN (SELECT id {matches} {order} LIMIT ? OFFSET ?) {order}"
    rows = connection.execute(page, [*values, query.limit, query.offset]).fetchall()
    if not rows:
        total = query.offset and connection.execute(f"SELECT count(*) {matches}", values).fetchone()[0]
        return Page((), total)
    rest = f"SELECT count(*) {matches} AND {beyond}"
    more = len(rows) == query.limit and connection.execute(rest, [*values, rows[-1]["id"]]).fetchone()[0]
    return Page(tuple(map(StoredFilm.of, rows)), query.offset + len(rows) + more)


def matching_ids(connection: sqlite3.Connection, query: Query) -> list[int]:
    """Of all the films that match, the earliest to arrive first."""
    matches, values = _matches(query)
    return [film for (film,) in connection.execute(f"SELECT id {matches} ORDER BY id", values)]


def neighbour(connection: sqlite3.Connection, query: Query, film: int, *, forwards: bool) -> int | None:
    """The match that comes next after a film, or before it. The film itself need not match."""
    matches, values = _matches(query)
    order, beyond = _direction(query, forwards)
    row = connection.execute(f"SELECT id {matches} AND {beyond} {order} LIMIT 1", [*values, film]).fetchone()
    return row and row[0]


def urgent_arrivals(connection: sqlite3.Connection, film: int, read_after: float) -> list[sqlite3.Row]:
    """The positive films to do that were read after a time, and are urgent or `ahead` of a film."""
    return connection.execute(
        "SELECT *, urgency < (SELECT urgency FROM films WHERE id = ?1) AS ahead "
        "FROM films INDEXED BY films_by_reading "
        "WHERE read_at > ?2 AND id != ?1 AND NOT done AND outcome = 'positive' "
        "AND (ahead OR priority = 'urgent') ORDER BY urgency, id LIMIT ?3",
        (film, read_after, _MOST_ARRIVALS),
    ).fetchall()


def latest_reading(connection: sqlite3.Connection) -> float:
    """When the latest reading was made, or 0."""
    return connection.execute("SELECT max(read_at) FROM films").fetchone()[0] or 0


def tally(connection: sqlite3.Connection, done: bool | None = None) -> tuple[dict[str, int], dict[str, int]]:
    """How many films have each outcome, and how many each priority."""
    outcomes, priorities = dict.fromkeys(OUTCOMES, 0), dict.fromkeys(get_args(Priority), 0)
    conditions, values = _conditions(Query(done=done))
    counts = (
        f"SELECT outcome, priority, count(*) FROM films WHERE {conditions} GROUP BY done, outcome, priority"
    )
    for outcome, priority, count in connection.execute(counts, values):
        outcomes[outcome] += count
        if priority:
            priorities[priority] += count
    return outcomes, priorities


def known_findings(connection: sqlite3.Connection) -> dict[str, str]:
    """The label of each finding that a reading has looked for, by name."""
    return dict(connection.execute("SELECT name, label FROM findings ORDER BY label").fetchall())


def finding_counts(connection: sqlite3.Connection) -> dict[str, int]:
    """On how many films each finding is positive or uncertain."""
    counts = Counter(dict.fromkeys(known_findings(connection), 0))
    for found, count in connection.execute("SELECT found, count(*) FROM films WHERE found != '' GROUP BY 1"):
        for name in found.split():
            counts[name] += count
    return counts


def _matches(query: Query) -> tuple[str, list[Any]]:
    conditions, values = _conditions(query)
    return f"FROM films INDEXED BY {_ORDERS[query.order][0]} WHERE {conditions}", values


def _direction(query: Query, forwards: bool) -> tuple[str, str]:
    """The ORDER BY clause, and the condition for lying beyond the film whose id is the next parameter."""
    _, columns, ascending = _ORDERS[query.order]
    direction, beyond = ("ASC", ">") if ascending == forwards else ("DESC", "<")
    key = ", ".join(columns)
    order = "ORDER BY " + ", ".join(f"{column} {direction}" for column in columns)
    return order, f"({key}) {beyond} (SELECT {key} FROM films WHERE id = ?)"


def _conditions(query: Query) -> tuple[str, list[Any]]:
    words = searchable(query.search).split()[:_MOST_WORDS]
    tests = [
        ("done = ?", query.done),
        ("origin = ?", query.origin),
        ("view = ?", query.view and query.view.upper()),
        ("grade = ?", query.grade),
        ("instr(found, ?)", query.finding and f" {query.finding} "),
        ("received >= ?", query.since and query.since.timestamp()),
        *(("words GLOB ?", f"*{glob.escape(word)}*") for word in words),
    ]
    asked = [(test, [value]) for test, value in tests if value not in (None, "")]
    for column, among in (("outcome", query.outcomes), ("priority", query.priorities)):
        if among:
            asked.insert(0, (f"{column} IN ({', '.join('?' * len(among))})", list(among)))
    return " AND ".join(test for test, _ in asked) or "1", [value for _, values in asked for value in values]
