"""A finished run: its folder, its counts, and its readings by urgency."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from hilum.model.card import Card
from hilum.reading.priority import urgency
from hilum.reading.reading import READINGS, Reading, load_readings


@dataclass(frozen=True)
class Run:
    """The results in `folder`. Readings are streamed from there, so a run of any size takes no memory.

    `counts` gives the films by outcome, and `strays` the other files that were skipped.
    `files` are the results in the folder, and `notes` say what a user should know about them.
    """

    folder: Path
    model: str
    card: Card = field(repr=False)
    counts: Counter[str]
    strays: int = 0
    files: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return self.counts.total()

    def __iter__(self) -> Iterator[Reading]:
        """The readings in the order of the films, without their arrays."""
        return load_readings(self.folder / READINGS)

    @property
    def read(self) -> int:
        """The number of films with status `ok`."""
        return len(self) - self.counts["unsuitable"] - self.counts["error"]

    def most_urgent(self, limit: int) -> list[Reading]:
        """The first `limit` of the films that were read, by `urgency`."""
        return heapq.nsmallest(limit, (reading for reading in self if reading.status == "ok"), key=urgency)

    def with_status(self, status: str, limit: int) -> list[Reading]:
        """The first `limit` films that are `unsuitable`, or that gave an `error`."""
        matches = (reading for reading in self if reading.status == status)
        return list(islice(matches, min(limit, self.counts[status])))
