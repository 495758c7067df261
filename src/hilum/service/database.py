"""The SQLite database: connections, and the steps from each schema version to the next."""

import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from hilum.errors import HilumError

Step = Path | Callable[[sqlite3.Connection, Path], None]
"""An SQL script, or a function of the connection and the data folder, which runs after the scripts."""

_HERE = Path(__file__).parent
_OLDEST_SQLITE = (3, 37)  # the first with STRICT tables


def _fill_schema_3(connection: sqlite3.Connection, root: Path) -> None:
    if connection.execute("SELECT 1 FROM films").fetchone():
        from hilum.service.migration import (
            fill_schema_3,  # it loads the reader, which `hilum users` does not need
        )

        fill_schema_3(connection, root)


MIGRATIONS: list[tuple[Step, ...]] = [
    (_HERE / "schema.sql", _HERE / "review" / "schema.sql"),
    (_HERE / "schema-2.sql",),
    (_HERE / "schema-3.sql", _HERE / "review" / "schema-3.sql", _fill_schema_3),
]
"""The steps that make version 1, then version 2, and so on. Those of a released version never change."""


def connect(path: Path) -> sqlite3.Connection:
    """A connection that begins no transaction by itself, and whose commits survive a power cut."""
    connection = sqlite3.connect(path, timeout=5, isolation_level=None, check_same_thread=False)
    connection.row_factory = sqlite3.Row
    for pragma in ("foreign_keys = ON", "synchronous = FULL", "secure_delete = ON", "temp_store = MEMORY"):
        connection.execute(f"PRAGMA {pragma}")
    return connection


def open_database(path: Path) -> sqlite3.Connection:
    """Create the database or bring it up to date, each version whole or not at all."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise HilumError(
            f"the service needs SQLite 3.37 or later, and this Python has {sqlite3.sqlite_version}. "
            "Use a Python that has a newer one, such as conda-forge's"
        )
    if not path.exists():
        path.touch(0o600)  # SQLite would let everyone read it
    try:
        with closing(connect(path)) as connection:
            _migrate(connection, path)
        return connect(path)
    except sqlite3.DatabaseError as error:
        raise HilumError(f"{path} cannot be opened: {error}") from error


def is_current(path: Path) -> bool:
    """Whether there is a database of this hilum's schema."""
    if path.is_file():
        with suppress(sqlite3.DatabaseError), closing(connect(path)) as connection:
            return connection.execute("PRAGMA user_version").fetchone()[0] == len(MIGRATIONS)
    return False


def _migrate(connection: sqlite3.Connection, path: Path) -> None:
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise HilumError(
            f"{path} is from a newer hilum: its schema is version {version}, and this one knows "
            f"up to {len(MIGRATIONS)}. Upgrade hilum, or choose another `data`"
        )
    connection.execute("PRAGMA journal_mode = WAL")
    for number, steps in enumerate(MIGRATIONS[version:], version + 1):
        scripts = ";\n".join(step.read_text() for step in steps if isinstance(step, Path))
        with connection:
            connection.executescript(f"BEGIN; {scripts};\nPRAGMA user_version = {number}")
            for step in steps:
                if not isinstance(step, Path):
                    step(connection, path.parent)


def scrub(connection: sqlite3.Connection) -> bool:
    """Leave no trace of deleted rows, and say whether that worked; a long reader can hold the log.

    `secure_delete` alone is not enough: a page that was split keeps old copies of the rows that left it.
    """
    connection.execute("VACUUM")
    busy = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    return not busy
