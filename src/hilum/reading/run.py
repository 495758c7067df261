"""A finished run: its folder, its counts, and its readings by urgency."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hilum.film.names import short_name
from hilum.model.card import Card
from hilum.reading.priority import urgency
from hilum.reading.reading import READINGS, Reading, load_readings
from hilum.reading.wording import shown_findings
from hilum.vocabulary import ABNORMAL, FindingSpec


class Tally(NamedTuple):
    """What one film adds to a run's `counts`, `priorities` and `findings`."""

    decision: str
    priority: str
    findings: list[str]

    @classmethod
    def of(cls, reading: Reading) -> "Tally":
        decision = (reading.pneumonia and reading.pneumonia.decision) or reading.status
        positive = [name for name, each in shown_findings(reading).items() if each.decision == "positive"]
        return cls(decision, reading.priority or reading.status, positive)


@dataclass(frozen=True)
class Run:
    """The results in `folder`. Readings are streamed from there, so a run of any size takes no memory.

    `priorities` counts the films by priority, and `counts` by the decision on pneumonia; in both, a film that
    has none counts under its status. `findings` counts the films on which each finding is positive, and
    `abnormal` there only those with no named finding. `strays` are the other files that were skipped.
    `files` are the results in the folder, and `notes` say what a user should know about them.
    `roots` are the folders from which the films are named.
    """

    folder: Path
    model: str
    card: Card = field(repr=False)
    counts: Counter[str] = field(default_factory=Counter)
    priorities: Counter[str] = field(default_factory=Counter)
    findings: Counter[str] = field(default_factory=Counter)
    strays: int = 0
    files: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    roots: frozenset[str] = field(default=frozenset(), repr=False)

    def __len__(self) -> int:
        return self.counts.total()

    def __iter__(self) -> Iterator[Reading]:
        """The readings in the order of the films, without their arrays."""
        return load_readings(self.folder / READINGS)

    @property
    def read(self) -> int:
        """The number of films with status `ok`."""
        return len(self) - self.counts["unsuitable"] - self.counts["error"]

    @property
    def looked_for(self) -> list[FindingSpec]:
        """The findings on which the model decides."""
        card = self.card
        deciding = (name for name in card.heads.findings if card.calibration.of(name).decides)
        return [card.findings[name] for name in deciding]

    def suspected(self) -> dict[str, int]:
        """`findings` by their names for people, the most frequent first."""
        return {
            f"{'other ' * (name == ABNORMAL)}{self.card.findings[name].label}": count
            for name, count in self.findings.most_common()
        }

    def count(self, tally: Tally) -> None:
        self.counts[tally.decision] += 1
        self.priorities[tally.priority] += 1
        self.findings.update(tally.findings)

    def name_of(self, reading: Reading) -> str:
        """A film's path from the folder that was read. No two films of a run have the same."""
        return short_name(reading.source, self.roots)

    def most_urgent(self, limit: int) -> list[Reading]:
        """The first `limit` of the films that were read, by `urgency`."""
        return heapq.nsmallest(limit, (reading for reading in self if reading.status == "ok"), key=urgency)

    def with_status(self, status: str, limit: int) -> list[Reading]:
        """The first `limit` films that are `unsuitable`, or that gave an `error`."""
        matches = (reading for reading in self if reading.status == status)
        return list(islice(matches, min(limit, self.counts[status])))
