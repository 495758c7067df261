"""A finished run: its folder, its counts, and its readings by urgency."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from hilum.reading.card import Card
from hilum.reading.folder import READINGS
from hilum.reading.reading import Reading, load_readings

OUTCOMES = ("positive", "uncertain", "ok", "negative", "unsuitable", "error")


def outcome(reading: Reading) -> str:
    """The decision, or the status of a reading that has none."""
    return (reading.pneumonia and reading.pneumonia.decision) or reading.status


def urgency(reading: Reading) -> tuple[int, float, float]:
    """Sorts the most urgent first: by outcome, then positives by extent, then by probability."""
    extent = reading.severity.extent if reading.severity and outcome(reading) == "positive" else 0
    probability = reading.pneumonia.probability if reading.pneumonia else 0
    return OUTCOMES.index(outcome(reading)), -(extent or 0), -probability


def without_faint_lesions(reading: Reading) -> Reading:
    """The reading as people are shown it: lesions under the model's threshold serve only for scoring."""
    if reading.lesions is None or reading.lesion_threshold is None:
        return reading
    least = reading.lesion_threshold - 1e-6  # scores are rounded
    return reading.model_copy(
        update={"lesions": tuple(each for each in reading.lesions if each.score >= least)}
    )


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
