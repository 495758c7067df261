"""Patients and exposures that are in more than one split."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from hilum.data import Row
from hilum.evaluation.audit.labels import class_of
from hilum.evaluation.truth import rows_by_film


class Member(NamedTuple):
    file: str
    split: str | None


@dataclass(frozen=True)
class Leak:
    """The files of one `patient`, or the copies of one `film`. The patient's id is not kept."""

    kind: Literal["patient", "film"]
    members: tuple[Member, ...]


@dataclass(frozen=True)
class CopyGroup:
    """Files of one exposure. `likeness` is that of the weakest link; `disputed` names labels that differ."""

    members: tuple[Member, ...]
    likeness: float
    disputed: tuple[str, ...]


def copy_group(rows: Sequence[Row], likeness: float, labels: Iterable[str]) -> CopyGroup:
    disputed = tuple(label for label in labels if _differ(rows, label))
    return CopyGroup(_members(rows, disputed[0] if disputed else "split"), likeness, disputed)


def find_leaks(copies: Iterable[Sequence[Row]], patients: Iterable[Sequence[Row]]) -> list[Leak]:
    """The groups of rows that span splits, each once. A file listed in two splits leaks as a film."""
    leaks: dict[frozenset[Member], Leak] = {}
    for groups in (copies, patients):
        for rows in filter(lambda rows: _differ(rows, "split"), groups):
            members, one_film = _members(rows, "split"), groups is copies or len(rows_by_film(rows)) == 1
            leaks.setdefault(frozenset(members), Leak("film" if one_film else "patient", members))
    return list(leaks.values())


def without_leaks(rows: Iterable[Row], leaks: Iterable[Leak]) -> list[Row]:
    """Each leak keeps only its files in test; failing that, in a split of the user's own, or else in val."""
    ranks = {"": 0, "train": 1, "val": 2, "test": 4}
    dropped = set()
    for leak in leaks:
        kept = max((each.split or "" for each in leak.members), key=lambda s: (ranks.get(s, 3), s))
        dropped |= {member for member in leak.members if member.split != kept}
    return [row for row in rows if Member(row.file, row.split) not in dropped]


def _differ(rows: Iterable[Row], column: str) -> bool:
    return len({class_of(row, column) for row in rows} - {None}) > 1


def _members(rows: Sequence[Row], column: str) -> tuple[Member, ...]:
    """A row for each value of `column` comes first, so that the start of a long list shows what differs."""
    firsts: dict[str, Row] = {}
    for row in rows:
        if value := class_of(row, column):
            firsts.setdefault(value, row)
    return tuple(dict.fromkeys(Member(row.file, row.split) for row in [*firsts.values(), *rows]))
