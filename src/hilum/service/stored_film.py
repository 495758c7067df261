"""A film's row in the store, and the columns of it that a reading fills."""

import json
import sqlite3
import time
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any, Literal

from hilum.reading import Reading, wording
from hilum.reading import priority as ranking
from hilum.service.monitoring.observations import observe
from hilum.vocabulary import Priority

Origin = Literal["upload", "dicom"]

OUTCOMES = ("positive", "uncertain", "waiting", "ok", "negative", "unsuitable", "error", "skipped")
"""In the worklist's order: those of a reading, `waiting` for one, and `skipped` by the node's rules."""

_LEVEL = 100_000
_MOST_NAMED = 3


@dataclass(frozen=True)
class Found:
    """A positive or uncertain finding. `priority` is the one that it alone gives the film.

    `percent` is the probability as people are shown it.
    """

    name: str
    label: str
    decision: Literal["positive", "uncertain"]
    probability: float | None
    percent: str | None
    priority: Priority


@dataclass(frozen=True)
class StoredFilm:
    """`name` is an upload's file name, or the AE title that sent the film. All its text is untrusted.

    `patient` is the same opaque key for all of a patient's films. `taken` has an offset where one was given.
    `outcome` is the gravest decision among all findings, `verdict` puts them in words, and `reason` says why
    there is no decision. `probability`, `grade`, `appearance`, `extent` and `involved` are pneumonia's.
    `done` is set by whoever has dealt with the film.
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
    scanner: str | None
    outcome: str
    reason: str | None
    priority: Priority | None
    findings: tuple[Found, ...]
    verdict: str
    looked_for: str | None
    probability: float | None
    grade: str | None
    appearance: str | None
    extent: float | None
    involved: float | None
    involved_percent: str | None
    done: bool

    @classmethod
    def of(cls, row: sqlite3.Row) -> "StoredFilm":
        """From a whole row of the table `films`."""
        columns: dict[str, Any] = dict(row) | {"involved_percent": percent_of(row["involved"])}
        values = {field.name: columns[field.name] for field in fields(cls)}
        values["received"] = datetime.fromtimestamp(row["received"], UTC)
        values["taken"] = row["taken"] and datetime.fromisoformat(row["taken"])
        values["findings"] = tuple(Found(**each) for each in json.loads(row["findings"]))
        values["done"] = bool(row["done"])
        return cls(**values)


def percent_of(share: float | None) -> str | None:
    return None if share is None else wording.percent(share)


def update_film(connection: sqlite3.Connection, film: int, columns: dict[str, Any]) -> sqlite3.Row:
    """Set columns of a film's row, and return the row."""
    changes = ", ".join(f"{name} = ?" for name in columns)
    update = f"UPDATE films SET {changes} WHERE id = ? RETURNING *"
    return connection.execute(update, [*columns.values(), film]).fetchone()


def record_reading(
    connection: sqlite3.Connection, film: int, reading: Reading, quality: Mapping[str, float] | None = None
) -> sqlite3.Row:
    """Put a reading into its film's row, and return that. Monitoring notes it, with the image `quality`."""
    specs = [(name, reading.spec(name).label) for name in reading.decided()]
    connection.executemany("INSERT OR REPLACE INTO findings VALUES (?, ?)", specs)
    row = update_film(connection, film, reading_columns(reading) | {"read_at": time.time()})
    observe(connection, row, reading, quality or {})
    return row


def reading_columns(reading: Reading) -> dict[str, Any]:
    """The columns of `films` that a reading fills. The lowest `urgency` comes first in the worklist."""
    level, extent, probability = ranking.urgency(reading)
    pneumonia = reading.pneumonia
    found = [
        {
            "name": name,
            "label": reading.spec(name).label,
            "decision": each.decision,
            "probability": each.probability,
            "percent": percent_of(each.probability),
            "priority": reading.priority_of(name),
        }
        for name, each in wording.shown_findings(reading).items()
    ]
    return {
        "outcome": ranking.outcome(reading),
        "reason": reading.reason,
        "priority": reading.priority,
        "findings": json.dumps(found),
        "found": "".join(f" {name} " for name in reading.found()),
        "looked_for": wording.looked_for(map(reading.spec, reading.decided())) or None,
        "verdict": wording.headline(reading, _MOST_NAMED),
        "probability": pneumonia.probability if pneumonia and pneumonia.decision else None,
        "grade": wording.likeliest(reading).get("grade"),
        "appearance": reading.appearance,
        "extent": reading.severity and reading.severity.extent,
        "involved": reading.severity and reading.severity.involved,
        "urgency": _LEVEL * level + 1000 * extent + probability,
    }


def unread_columns(reason: str | None = None) -> dict[str, Any]:
    """The columns of a film that waits to be read or, with a `reason`, is skipped.

    One that waits comes after all films with a finding, and a skipped one comes last.
    """
    level = ranking.urgency(Reading(source="", status="error" if reason else "ok"))[0]
    outcome, place = ("skipped", level + 0.5) if reason else ("waiting", level - 0.5)
    verdict = "Skipped" if reason else "Waiting to be read"
    columns = {"outcome": outcome, "verdict": verdict, "reason": reason, "urgency": _LEVEL * place}
    return columns | {"priority": None, "found": ""}
