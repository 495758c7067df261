"""Films in the order of review: from a list, or from the store's index, which is never loaded whole."""

import sqlite3
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

_BEFORE = "(urgency, id) < (SELECT urgency, id FROM films WHERE id = ?)"


class Order(Protocol):
    def __len__(self) -> int: ...

    def __contains__(self, key: str) -> bool: ...

    def index(self, key: str) -> int:
        """How many films come before this one, which is among them."""

    def onward(self, start: int) -> Iterator[str]:
        """The keys from that index on."""

    def new_before(self, key: str, since: float) -> Iterator[str]:
        """The films that have taken a place before this one since that time."""

    def edition(self) -> Hashable:
        """Differs from that of an earlier order of the same cases if a film has come or gone."""


@dataclass(frozen=True)
class Listed:
    keys: list[str]

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {key: index for index, key in enumerate(self.keys)}

    def __len__(self) -> int:
        return len(self.keys)

    def __contains__(self, key: str) -> bool:
        return key in self._indices

    def index(self, key: str) -> int:
        return self._indices[key]

    def onward(self, start: int) -> Iterator[str]:
        return (self.keys[index] for index in range(start, len(self.keys)))

    def new_before(self, key: str, since: float) -> Iterator[str]:
        return iter(())

    def edition(self) -> Hashable:
        return None


@dataclass(frozen=True)
class ByUrgency:
    """The store's films except those whose outcome is `left_out`, which is a list in SQL."""

    connection: sqlite3.Connection
    left_out: str

    def __len__(self) -> int:
        return self._count("films") - self._count(f"films WHERE outcome IN {self.left_out}")

    def __contains__(self, key: str) -> bool:
        one = f"films WHERE id = ?1 AND CAST(id AS TEXT) = ?1 AND outcome NOT IN {self.left_out}"
        return bool(self._count(one, key))

    def index(self, key: str) -> int:
        return self._count(f"{self._films} AND {_BEFORE}", key)

    def onward(self, start: int) -> Iterator[str]:
        query = f"SELECT CAST(id AS TEXT) FROM {self._films} ORDER BY urgency, id LIMIT -1 OFFSET ?"
        return (key for (key,) in self.connection.execute(query, (start,)))

    def new_before(self, key: str, since: float) -> Iterator[str]:
        new = f"films INDEXED BY films_by_reading WHERE read_at > ? AND outcome NOT IN {self.left_out}"
        query = f"SELECT CAST(id AS TEXT) FROM {new} AND {_BEFORE} ORDER BY urgency, id"
        return (each for (each,) in self.connection.execute(query, (since, key)))

    def edition(self) -> Hashable:
        """Ids only grow, so the last one and their number tell which films there are."""
        last = "SELECT max(id) FROM films"
        query = f"SELECT ({last}), group_concat(id) FROM films WHERE outcome IN {self.left_out}"
        return self._count("films"), *self.connection.execute(query).fetchone()

    @property
    def _films(self) -> str:
        return f"films INDEXED BY films_by_urgency WHERE outcome NOT IN {self.left_out}"

    def _count(self, rows: str, *values: str) -> int:
        return self.connection.execute(f"SELECT count(*) FROM {rows}", values).fetchone()[0]
