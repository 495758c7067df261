"""What is noted of each reading for monitoring. It names no patient, and outlasts the film's deletion."""

import json
import sqlite3
from collections.abc import Mapping
from datetime import date, timedelta

from hilum.reading import Reading

UNKNOWN_SCANNER = "unknown"


def observe(
    connection: sqlite3.Connection, film: sqlite3.Row, reading: Reading, quality: Mapping[str, float]
) -> None:
    """Note a film's reading, in the place of any earlier one of that film."""
    day = date.fromtimestamp(film["received"])
    if film["taken"]:  # a scanner whose clock is years ahead would otherwise hold the latest weeks for good
        day = min(date.fromisoformat(film["taken"][:10]), day)
    decided = {
        name: each.probability for name, each in reading.decided().items() if each.probability is not None
    }
    columns = {
        "scanner": film["scanner"] or UNKNOWN_SCANNER,
        "week": (day - timedelta(days=day.weekday())).isoformat(),
        "model": reading.model,
        "outcome": film["outcome"],
        "priority": film["priority"],
        "highest": max(decided.values(), default=None),
        "probabilities": json.dumps(decided),
        "quality": json.dumps(quality),
    }
    connection.execute(
        f"INSERT INTO observations (film, {', '.join(columns)}) VALUES (?{', ?' * len(columns)}) "
        f"ON CONFLICT (film) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in columns)}",
        [film["id"], *columns.values()],
    )


def restart_baseline(connection: sqlite3.Connection, scanner: str) -> bool:
    """Take the scanner's next films for its baseline. False if no film has come from it."""
    latest = "SELECT scanner, max(id) FROM observations WHERE scanner = ? GROUP BY scanner"
    return connection.execute(f"INSERT OR REPLACE INTO baselines {latest}", (scanner,)).rowcount > 0
