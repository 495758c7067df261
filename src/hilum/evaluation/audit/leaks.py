"""Patients and exposures that are in more than one split."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from hilum.data import Row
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
    disputed = tuple(label for label in labels if len({row.class_label(label) for row in rows} - {None}) > 1)
    return CopyGroup(_members(rows), likeness, disputed)


def find_leaks(copies: Iterable[CopyGroup], patients: Iterable[Sequence[Row]]) -> list[Leak]:
    """The groups that span splits, each once. A file that is listed in two splits leaks as a film."""
    groups = [Leak("film", group.members) for group in copies]
    groups += [
        Leak("patient" if len(rows_by_film(rows)) > 1 else "film", _members(rows)) for rows in patients
    ]
    leaks: dict[frozenset[Member], Leak] = {}
    for group in groups:
        if len({member.split for member in group.members} - {None}) > 1:
            leaks.setdefault(frozenset(group.members), group)
    return list(leaks.values())


def _members(rows: Iterable[Row]) -> tuple[Member, ...]:
    """One of each split first, so that the start of a long list shows the leak."""
    members = list(dict.fromkeys(Member(row.file, row.split) for row in rows))
    firsts: dict[str | None, Member] = {}
    for member in members:
        if member.split:
            firsts.setdefault(member.split, member)
    return tuple(dict.fromkeys([*firsts.values(), *members]))
