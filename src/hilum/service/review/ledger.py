"""Saved reviews. A save names the version that it changes, so nobody overwrites what they have not seen."""

import sqlite3
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from hilum.errors import HilumError
from hilum.service.review.cases import Case, Cases, digest
from hilum.service.review.marks import Marks
from hilum.service.review.order import Listed, Order
from hilum.service.store import NoRoom, NoSuchFilm, Store

_ONE = "SELECT * FROM reviews WHERE collection = ? AND seat = ? AND key = ?"


class Overtaken(HilumError):
    """Someone else has saved the film since this version was opened."""


@dataclass(frozen=True)
class Review:
    key: str
    version: int
    rater: str
    saved: datetime
    marks: Marks

    @classmethod
    def of(cls, row: sqlite3.Row) -> "Review":
        saved = datetime.fromtimestamp(row["saved"], UTC)
        return cls(row["key"], row["version"], row["rater"], saved, Marks.model_validate_json(row["marks"]))


@dataclass(frozen=True)
class Standing:
    done: bool
    rater: str


@dataclass
class Ledger:
    """The reviews of some cases: those that all share, or a `seat`'s own in a reader study."""

    store: Store
    cases: Cases
    seat: str = ""
    _shuffle: tuple[Hashable, Listed] | None = field(default=None, init=False, repr=False)

    @contextmanager
    def order(self) -> Iterator[Order]:
        """Each seat has its own shuffle, which tells nothing of urgency or of the manifest's order."""
        with self.store.connection() as connection:
            order = self.cases.order(connection)
            yield self._shuffled(order) if self.seat else order

    def _shuffled(self, order: Order) -> Listed:
        """Kept until a film comes or goes."""
        kept, edition = self._shuffle, order.edition()
        if not kept or kept[0] != edition:
            kept = self._shuffle = edition, Listed(sorted(order.onward(0), key=partial(digest, self.seat)))
        return kept[1]

    def standings(self) -> dict[str, Standing]:
        """Of each film that someone has begun."""
        query = "SELECT key, done, rater FROM reviews WHERE collection = ? AND seat = ?"
        with self.store.connection() as connection:
            rows = connection.execute(query, (self.cases.collection, self.seat))
            return {key: Standing(bool(done), rater) for key, done, rater in rows}

    def review(self, key: str) -> Review | None:
        with self.store.connection() as connection:
            row = connection.execute(_ONE, (self.cases.collection, self.seat, key)).fetchone()
        return Review.of(row) if row else None

    def save(self, case: Case, marks: Marks, rater: str, version: int) -> int:
        """Replace `version`, which is 0 for the first save, and return the new one. Raises `Overtaken`."""
        place, text = (self.cases.collection, self.seat, case.key), marks.model_dump_json()
        try:
            with self.store.transaction() as connection:
                latest = connection.execute(_ONE, place).fetchone()
                if latest and (latest["marks"], latest["rater"]) == (text, rater):
                    return latest["version"]  # sent again, because the answer was lost
                if version != (latest["version"] if latest else 0):
                    raise Overtaken(
                        f"{latest['rater'] if latest else 'someone'} has saved this film meanwhile"
                    )
                connection.execute(
                    "INSERT OR REPLACE INTO reviews VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (*place, case.film, version + 1, rater, time.time(), marks.done, text),
                )
        except sqlite3.IntegrityError:
            raise NoSuchFilm("the film has been deleted") from None
        except sqlite3.OperationalError as error:
            raise NoRoom(f"the review cannot be written to disk: {error}") from error
        return version + 1


def finished_ratings(store: Store, cases: Cases) -> Iterator[tuple[str, Review]]:
    """Every seat's finished reviews of those cases that are still there."""
    query = "SELECT * FROM reviews WHERE collection = ? AND seat != '' AND done ORDER BY seat, key"
    with store.connection() as connection:
        present = cases.order(connection)
        for row in connection.execute(query, (cases.collection,)):
            if row["key"] in present:
                yield row["seat"], Review.of(row)
