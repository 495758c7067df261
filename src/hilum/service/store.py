"""The films of a service, with all that is derived from them, in one private folder."""

import logging
import shutil
import sqlite3
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from threading import Condition, RLock
from typing import Any, BinaryIO, Self

from hilum.errors import HilumError
from hilum.film import film_size
from hilum.reading import Reading
from hilum.report.patients import names_nobody
from hilum.service import arrival, database, disk
from hilum.service.derived import stored_reading
from hilum.service.entry import Entry, Origin, Page, Query, find, searchable, tally, urgency
from hilum.service.settings import MEGABYTE, Rules

FILM = "film"

_DATABASE_ROOM = 50 * MEGABYTE  # even delivering results and deleting films write to the database

log = logging.getLogger(__name__)


class NoRoom(HilumError):
    """The disk is too full to take another film."""


class NoSuchFilm(HilumError):
    """The film was deleted, or never was."""


@dataclass(frozen=True)
class Counts:
    """Films by outcome, what is still to be delivered, and the bytes that are free on the disk."""

    films: dict[str, int]
    unsent_results: int
    unsent_webhooks: int
    free: int


class Store:
    """Safe to use from any thread. It takes no film while fewer than `min_free` bytes are free.

    `revision` changes with every write, and is never the same again, even after a restart.
    `incoming` is for files on their way in, and is emptied at each start.
    """

    def __init__(self, folder: Path, min_free: int = 0) -> None:
        self.root, self.min_free = folder.absolute(), min_free
        self.incoming = self.root / "incoming"
        self.revision = time.time_ns() // 1000
        self._writing, self._changed = RLock(), Condition()
        self._claim = disk.claim(folder)
        try:
            self._writer = database.open_database(self.root / disk.DATABASE)
        except HilumError:
            self._claim.close()
            raise
        shutil.rmtree(self.incoming, ignore_errors=True)
        for each in (self.incoming, self.root / "films"):
            each.mkdir(0o700, exist_ok=True)
        last = self._writer.execute("SELECT total(seq) FROM sqlite_sequence WHERE name = 'films'").fetchone()
        shutil.rmtree(self.folder(int(last[0]) + 1), ignore_errors=True)  # a crash came before its row
        self.finish_removals()

    def close(self) -> None:
        with self._writing:
            self._writer.close()
            self._claim.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        """A connection for reading one moment's state, as `sqlite3.Row`s. It never waits for a writer."""
        with closing(database.connect(self.root / disk.DATABASE)) as connection:
            connection.executescript("PRAGMA query_only = ON; BEGIN")
            yield connection

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """The one connection for writing. The block is committed whole, or not at all. Do not nest it."""
        with self._writing:
            with self._writer:
                self._writer.execute("BEGIN IMMEDIATE")
                yield self._writer
            self.wake()

    def wake(self) -> None:
        """Move `revision` on, which ends every `wait`."""
        with self._changed:
            self.revision += 1
            self._changed.notify_all()

    def wait(self, revision: int, seconds: float) -> int:
        """The revision, as soon as it is not the one given, or after `seconds`."""
        with self._changed:
            self._changed.wait_for(lambda: self.revision != revision, seconds)
            return self.revision

    def add(
        self,
        content: BinaryIO,
        *,
        origin: Origin = "upload",
        name: str | None = None,
        patient_id: str | None = None,
        taken: datetime | None = None,
        rules: Rules | None = None,
        answer: bool = False,
    ) -> tuple[Entry, bool]:
        """Put a film safely on disk, `waiting` to be read. Returns its entry, and whether it is new.

        `patient_id` and `taken` serve where there is no header to give them. `answer` asks for DICOM results.
        Raises `NoRoom`, and `FilmError` for one of hilum's own results or an upload that is no image.
        Anything else that came by DICOM is kept, to be given a report.
        """
        draft = self.incoming / uuid.uuid4().hex
        try:
            self._receive(content, draft)
            if origin == "upload":
                film_size(draft / FILM)
            about = arrival.describe(draft / FILM, patient_id, taken)
            reason = rules and rules.objection(about["body_part"], about["view"], about["modality"])
            about |= {"origin": origin, "name": arrival.plain(name), "reason": reason}
            return self._enter(draft, about | {"answer": answer and not reason})
        except (OSError, sqlite3.OperationalError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise NoRoom(f"the film cannot be written to disk: {str(cause).lower()}") from error
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _need_room(self, free: int) -> None:
        if shutil.disk_usage(self.root).free < free:
            raise NoRoom("the disk is nearly full; delete films, or make room")

    def _receive(self, content: BinaryIO, draft: Path) -> None:
        self._need_room(self.min_free)
        draft.mkdir(0o700)
        with (draft / FILM).open("wb") as file:
            shutil.copyfileobj(content, file, 2**20)
        disk.sync(draft / FILM, draft)

    def _enter(self, draft: Path, about: dict[str, Any]) -> tuple[Entry, bool]:
        outcome = "skipped" if about["reason"] else "waiting"
        words = " ".join(about[key] or "" for key in ("patient_name", "patient_id", "accession", "name"))
        row = about | {"outcome": outcome, "urgency": urgency(outcome), "words": searchable(words)}
        row["received"] = time.time()
        with self.transaction() as connection:
            for known in connection.execute("SELECT * FROM films WHERE identity = :identity", row).fetchall():
                if arrival.is_repeat(draft / FILM, row, self.path(known["id"]), known):
                    return Entry.of(_sent_again(connection, known, row)), False
            insert = f"INSERT INTO films ({', '.join(row)}) VALUES (:{', :'.join(row)}) RETURNING *"
            entry = Entry.of(connection.execute(insert, row).fetchone())
            folder = self.folder(entry.id)
            shutil.rmtree(folder, ignore_errors=True)  # left by a film whose row was never committed
            folder.parent.mkdir(0o700, exist_ok=True)
            draft.rename(folder)
            disk.sync(folder.parent, folder.parent.parent)
        return entry, True

    def get(self, film: int) -> Entry:
        """Raises `NoSuchFilm`."""
        with self.connection() as connection:
            return Entry.of(_row(connection, film))

    def worklist(self, query: Query | None = None) -> Page:
        """The films that match, by default the most urgent first and, among equals, the longest waiting."""
        with self.connection() as connection:
            return find(connection, query or Query())

    def patient_films(self, film: int) -> list[Entry]:
        """All films of this film's patient, the earliest first; only itself if it names no patient."""
        with self.connection() as connection:
            row = _row(connection, film)
            patient = None if names_nobody(row["patient_id"]) else row["patient"]  # a stored key may be older
            rows = connection.execute("SELECT * FROM films WHERE patient = ? OR id = ?", (patient, film))
            entries = list(map(Entry.of, rows))
        return sorted(entries, key=lambda e: (e.taken or e.received.astimezone().replace(tzinfo=None), e.id))

    def folder(self, film: int) -> Path:
        """The film's own folder, which is deleted with it. Put derived files there with `keep`."""
        return self.root / "films" / str(film // 1000) / str(film)

    def path(self, film: int) -> Path:
        """The film's file as it arrived, for `hilum.load`. It has no suffix."""
        return self.folder(film) / FILM

    def reading(self, film: int, arrays: bool = True) -> Reading | None:
        """The reading, with `lungs`, `opacity` and `heat` if `arrays`; None if `waiting` or `skipped`."""
        if self.get(film).outcome in ("waiting", "skipped"):
            return None
        try:
            return stored_reading(self.folder(film), arrays)
        except FileNotFoundError:
            raise NoSuchFilm(f"the files of film {film} are gone") from None

    def keep(self, film: int, files: Mapping[str, bytes]) -> None:
        """Write files into the film's folder, by name, each whole. Raises `NoSuchFilm` and `NoRoom`."""
        self._need_room(min(self.min_free, _DATABASE_ROOM))
        drafts = {name: self.incoming / uuid.uuid4().hex for name in files}
        try:
            for name, draft in drafts.items():
                draft.write_bytes(files[name])
            disk.sync(*drafts.values())
            with self._writing:  # so that nothing is left behind by a deletion at the same moment
                _row(self._writer, film)
                for name, draft in drafts.items():
                    draft.replace(self.folder(film) / name)
                disk.sync(self.folder(film))
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)

    def mark_done(self, film: int, done: bool = True) -> None:
        """Record that someone has dealt with the film. Raises `NoSuchFilm`."""
        with self.transaction() as connection:
            _row(connection, film)
            connection.execute("UPDATE films SET done = ? WHERE id = ?", (done, film))

    def delete(self, films: int | Iterable[int]) -> int:
        """Remove films with their files and all rows that refer to them, and return how many there were."""
        ids = [(film,) for film in ([films] if isinstance(films, int) else films) if 0 < film < 2**63]
        with self.transaction() as connection:
            connection.executemany("INSERT INTO removals SELECT id FROM films WHERE id = ?", ids)
            count = connection.executemany("DELETE FROM films WHERE id = ?", ids).rowcount
        self.finish_removals()
        return max(count, 0)

    def finish_removals(self) -> None:
        """Remove what is left of deleted films. What a crash or a full disk prevents is done next time."""
        with self.connection() as connection:
            films = connection.execute("SELECT film FROM removals").fetchall()
        try:
            for (film,) in films:
                with suppress(FileNotFoundError):
                    shutil.rmtree(self.folder(film))
            with self._writing:
                scrubbed = films and database.scrub(self._writer)
            if scrubbed:
                with self.transaction() as connection:
                    connection.executemany("DELETE FROM removals WHERE film = ?", films)
        except (OSError, sqlite3.OperationalError) as error:
            log.warning("Deleted films are not yet wholly removed, which will be tried again: %s", error)

    def counts(self) -> Counts:
        with self.connection() as connection:
            films = tally(connection)
            unsent, calls = connection.execute(
                "SELECT count(*), total(kind = 'webhook') FROM outbox"
            ).fetchone()
        free = shutil.disk_usage(self.root).free
        return Counts(films, unsent - int(calls), int(calls), free)


def _sent_again(connection: sqlite3.Connection, known: sqlite3.Row, new: dict[str, Any]) -> sqlite3.Row:
    """A film is read again only if more is asked than the first time: to read it at all, or for results."""
    if new["reason"] or not (known["outcome"] == "skipped" or new["answer"] > known["answer"]):
        return known
    change = "outcome = :outcome, urgency = :urgency, reason = NULL, answer = :answer"
    update = f"UPDATE films SET {change} WHERE id = :id RETURNING *"
    return connection.execute(update, new | {"id": known["id"]}).fetchone()


def _row(connection: sqlite3.Connection, film: int) -> sqlite3.Row:
    row = abs(film) < 2**63 and connection.execute("SELECT * FROM films WHERE id = ?", (film,)).fetchone()
    if not row:
        raise NoSuchFilm(f"there is no film {film}")
    return row
