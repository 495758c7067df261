"""What a run has read so far, kept so that a kill at any moment loses no more than the films in hand."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from hilum.errors import HilumError
from hilum.reading.run import Tally

JOURNAL = "journal.sqlite"

# With an exclusive lock, SQLite needs no shared memory for its log, and so works on network storage.
_SETUP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS films (
    name TEXT PRIMARY KEY, number INTEGER UNIQUE, film TEXT,
    line TEXT, embedding BLOB, facts TEXT, picture TEXT
);
UPDATE films SET number = NULL;
"""


class Record(NamedTuple):
    """All that is kept of a film.

    `line` is its line of `readings.jsonl`. `files` has the `stamp` of each file written for it, by its path
    in the run's folder. `rank` is its urgency, and `header` what the report needs of its DICOM header.
    """

    line: str
    tally: Tally
    rank: list[float]
    files: dict[str, list[int] | None]
    header: dict[str, Any]
    embedding: bytes | None = None


def stamp(path: Path) -> list[int] | None:
    """A file's size, and the times at which its content and its inode were changed. Only the last cannot be
    set back, and only the last changes when the file is moved."""
    try:
        status = path.stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


class Journal:
    """Records by their films' output names. Those that have a number belong to the run under way."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._run = database.execute

    def is_empty(self) -> bool:
        return not self._run("SELECT 1 FROM films").fetchone()

    def earlier(self, name: str, film: str) -> Record | None:
        """The record under a name, if it was made from this very `film`."""
        found = self._run(
            "SELECT line, embedding, facts FROM films WHERE name = ? AND film = ?", (name, film)
        )
        return next((_record(*row) for row in found), None)

    def adopt(self, number: int, name: str) -> None:
        self._run("UPDATE films SET number = ? WHERE name = ?", (number, name))

    def add(self, number: int, name: str, film: str, record: Record, picture: list[Any] | None) -> None:
        facts = json.dumps([record.tally, record.rank, record.files, record.header])
        row = name, number, film, record.line, record.embedding, facts, picture and json.dumps(picture)
        self._run("INSERT OR REPLACE INTO films VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def __iter__(self) -> Iterator[Record]:
        """This run's records, in the order of its films."""
        rows = self._run("SELECT line, embedding, facts FROM films WHERE number >= 0 ORDER BY number")
        return (_record(*row) for row in rows)

    def picture(self, number: int) -> list[Any] | None:
        (picture,) = self._run("SELECT picture FROM films WHERE number = ?", (number,)).fetchone()
        return picture and json.loads(picture)

    def drop_picture(self, number: int) -> None:
        self._run("UPDATE films SET picture = NULL WHERE number = ? AND picture NOT NULL", (number,))


def _record(line: str, embedding: bytes | None, facts: str) -> Record:
    tally, rank, files, header = json.loads(facts)
    return Record(line, Tally(*tally), rank, files, header, embedding)


@contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    """The journal in a folder, new if there is none."""
    try:
        with closing(sqlite3.connect(folder / JOURNAL, timeout=1, isolation_level=None)) as database:
            database.executescript(_SETUP)
            yield Journal(database)
    except sqlite3.Error as error:
        name = getattr(error, "sqlite_errorname", "")
        cure = f". Delete {folder} to start anew" if name in ("SQLITE_CORRUPT", "SQLITE_NOTADB") else ""
        raise HilumError(f"{folder / JOURNAL} cannot be used: {error}{cure}") from error
