"""The SQLite database: connections, and the steps from each schema version to the next."""

import sqlite3
from contextlib import closing
from pathlib import Path

from hilum.errors import HilumError

_HERE = Path(__file__).parent

MIGRATIONS: list[tuple[Path, ...]] = [
    (_HERE / "schema.sql", _HERE / "review" / "schema.sql"),
    (_HERE / "schema-2.sql",),
]
"""The scripts that make version 1, then version 2, and so on. Those of a released version never change."""


def connect(path: Path) -> sqlite3.Connection:
    """A connection that begins no transaction by itself, and whose commits survive a power cut."""
    connection = sqlite3.connect(path, timeout=5, isolation_level=None, check_same_thread=False)
    connection.row_factory = sqlite3.Row
    for pragma in ("foreign_keys = ON", "synchronous = FULL", "secure_delete = ON", "temp_store = MEMORY"):
        connection.execute(f"PRAGMA {pragma}")
    return connection


def open_database(path: Path) -> sqlite3.Connection:
    """Create the database or bring it up to date, each version whole or not at all."""
    try:
        with closing(connect(path)) as connection:
            _migrate(connection, path)
        return connect(path)
    except sqlite3.DatabaseError as error:
        raise HilumError(f"{path} cannot be opened: {error}") from error


def _migrate(connection: sqlite3.Connection, path: Path) -> None:
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise HilumError(
            f"{path} is from a newer hilum: its schema is version {version}, and this one knows "
            f"up to {len(MIGRATIONS)}. Upgrade hilum, or choose another --data"
        )
    connection.execute("PRAGMA journal_mode = WAL")
    for number, scripts in enumerate(MIGRATIONS[version:], version + 1):
        steps = ";\n".join(script.read_text() for script in scripts)
        connection.executescript(f"BEGIN; {steps};\nPRAGMA user_version = {number}; COMMIT")


def scrub(connection: sqlite3.Connection) -> bool:
    """Leave no trace of deleted rows, and say whether that worked; a long reader can hold the log.

    `secure_delete` alone is not enough: a page that was split keeps old copies of the rows that left it.
    """
    connection.execute("VACUUM")
    busy = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    return not busy
