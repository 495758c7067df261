"""Each scanner's latest films against its first."""

import json
import sqlite3
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from hilum.service.monitoring.shifts import BASELINE, FEWEST, STEP, WINDOW, find_shifts
from hilum.service.query import known_findings

REFUSED = ("unsuitable", "error")

_RECENT = 2000  # a shift that is older, and has ended, is not looked for


class Flag(BaseModel):
    """A shift. It was flagged at the scanner's `film`, which is null if that was deleted, in that `week`."""

    rose: bool
    active: bool
    week: str
    film: int | None


class Measure(BaseModel):
    """The mean over the scanner's first 200 films, and over its latest 100 once there are more."""

    name: str
    label: str
    kind: Literal["probability", "quality", "share"]
    baseline: float
    latest: float | None
    flags: list[Flag]

    @property
    def shifted(self) -> bool:
        return any(flag.active for flag in self.flags)


class Scanner(BaseModel):
    """`films` have come since its baseline began. It is `learning` until there are enough to compare."""

    name: str
    films: int
    state: Literal["learning", "steady", "shifted"]
    measures: list[Measure]


class _Series(NamedTuple):
    name: str
    label: str
    kind: Literal["probability", "quality", "share"]
    observations: list[sqlite3.Row]
    values: list[float] | list[bool]


def scanners(connection: sqlite3.Connection) -> list[Scanner]:
    """Those with a shift come first."""
    names = [name for (name,) in connection.execute("SELECT DISTINCT scanner FROM observations ORDER BY 1")]
    return sorted((_scanner(connection, name) for name in names), key=lambda each: each.state != "shifted")


def _scanner(connection: sqlite3.Connection, name: str) -> Scanner:
    after = connection.execute("SELECT total(after) FROM baselines WHERE scanner = ?", (name,)).fetchone()[0]
    own = "FROM observations WHERE scanner = :scanner AND id > :after"
    given = {"scanner": name, "after": after}
    series = list(_series(connection, own, given))
    measures = list(map(_measure, series))
    compared = any(len(each.values) >= FEWEST for each in series)
    return Scanner(
        name=name,
        films=connection.execute(f"SELECT count(*) {own}", given).fetchone()[0],
        state="shifted" if any(each.shifted for each in measures) else "steady" if compared else "learning",
        measures=measures,
    )


def _series(connection: sqlite3.Connection, own: str, given: dict[str, object]) -> Iterator[_Series]:
    """Another model gives other probabilities, so only the readings of the latest are compared."""
    of_model = f"{own} AND model IS (SELECT model {own} ORDER BY id DESC LIMIT 1)"
    if rows := _first_and_recent(connection, f"{own} AND quality != '{{}}'", given):
        yield from _columns(rows, "quality", {})
    if rows := _first_and_recent(connection, of_model, given):
        yield _Series(
            "refused", "share of refused films", "share", rows, [row["outcome"] in REFUSED for row in rows]
        )
    if rows := _first_and_recent(connection, f"{of_model} AND priority IS NOT NULL", given):
        labels = {name: f"probability of {label}" for name, label in known_findings(connection).items()}
        yield from _columns(rows, "probabilities", labels)


def _first_and_recent(
    connection: sqlite3.Connection, chosen: str, given: dict[str, object]
) -> list[sqlite3.Row]:
    """Whole steps are left out between the two, so that every window stays as it was."""
    ids = [each for (each,) in connection.execute(f"SELECT id {chosen} ORDER BY id", given)]
    del ids[BASELINE : BASELINE + max(len(ids) - BASELINE - _RECENT, 0) // STEP * STEP]
    query = "SELECT * FROM observations WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"
    return connection.execute(query, (json.dumps(ids),)).fetchall()


def _columns(rows: list[sqlite3.Row], column: str, labels: dict[str, str]) -> Iterator[_Series]:
    cells = [json.loads(row[column]) for row in rows]
    for name in cells[-1]:
        having = [index for index, cell in enumerate(cells) if name in cell]
        values = [cells[index][name] for index in having]
        kind: Literal["quality", "probability"] = "quality" if column == "quality" else "probability"
        yield _Series(name, labels.get(name, name), kind, [rows[index] for index in having], values)


def _measure(series: _Series) -> Measure:
    values = np.array(series.values)
    later = max(len(values) - WINDOW, WINDOW) if len(values) >= FEWEST else len(values)
    flags = [
        Flag(rose=shift.rose, active=shift.active, week=at["week"], film=at["film"])
        for shift in find_shifts(values)
        for at in [series.observations[shift.index]]
    ]
    return Measure(
        name=series.name,
        label=series.label,
        kind=series.kind,
        baseline=values[: min(later, BASELINE)].mean(),
        latest=values[later:].mean() if later < len(values) else None,
        flags=flags,
    )
