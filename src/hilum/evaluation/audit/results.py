"""What an audit gives back."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from hilum.data import Row
from hilum.evaluation.audit.boxes import Contradiction, StrayBox
from hilum.evaluation.audit.leaks import CopyGroup, Leak, Member
from hilum.evaluation.audit.shortcuts import LabelAudit, Shortcut
from hilum.evaluation.audit.survey import Surveyed, Unreadable


@dataclass(frozen=True)
class SeenByModel:
    """The films that a `model` was `trained` or `calibrated` on, of the `checked` ones.

    None is checked if the model keeps no record of its films.
    """

    model: str
    checked: int
    trained: list[Member]
    calibrated: list[Member]


@dataclass(frozen=True)
class Audit:
    """The findings on a manifest. `counts` say how much was checked, and `notes` what could not be.

    `model` names the model that found lungs, if one did. `films` holds each film by the names in its rows.
    """

    manifest: Path
    model: str | None
    counts: dict[str, int]
    splits: dict[str, int]
    notes: list[str]
    leaks: list[Leak]
    copies: list[CopyGroup] = field(repr=False)
    labels: dict[str, LabelAudit] = field(repr=False)
    unreadable: list[Unreadable]
    blank: list[str]
    stray_boxes: list[StrayBox] = field(repr=False)
    contradictions: list[Contradiction] = field(repr=False)
    seen: SeenByModel = field(repr=False)
    rows: Sequence[Row] = field(repr=False)
    films: dict[str, Surveyed] = field(repr=False)

    @property
    def confounded(self) -> dict[str, list[str]]:
        """The confounded labels, each with the clues that predict it."""
        return {name: label.confounded_by for name, label in self.labels.items() if label.confounded_by}

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": 1,
            "manifest": str(self.manifest),
            "model": self.model,
            "counts": self.counts,
            "splits": self.splits,
            "notes": self.notes,
            "confounded": self.confounded,
            "leaks": list(map(_group, self.leaks)),
            "labels": {name: _label(label) for name, label in self.labels.items()},
            "unreadable": list(map(asdict, self.unreadable)),
            "blank": self.blank,
            "stray_boxes": list(map(asdict, self.stray_boxes)),
            "contradictions": list(map(asdict, self.contradictions)),
            "seen": vars(self.seen)
            | {use: _members(getattr(self.seen, use)) for use in ("trained", "calibrated")},
            "copies": list(map(_group, self.copies)),
        }


def _group(group: Leak | CopyGroup) -> dict[str, Any]:
    return vars(group) | {"members": _members(group.members)}


def _members(members: Iterable[Member]) -> list[dict[str, Any]]:
    return [member._asdict() for member in members]


def _label(label: LabelAudit) -> dict[str, Any]:
    return vars(label) | {"shortcuts": {clue: _shortcut(each) for clue, each in label.shortcuts.items()}}


def _shortcut(shortcut: Shortcut) -> dict[str, Any]:
    aucs = {name: {"value": f.value, "low": f.low, "high": f.high} for name, f in shortcut.aucs.items()}
    record: dict[str, Any] = {"films": shortcut.films}
    record |= {"auc": aucs} if aucs else {"skipped": shortcut.skipped}
    if shortcut.exact:
        record["exact"] = {name: asdict(test) for name, test in shortcut.exact.items()}
    if aucs or shortcut.exact:
        record |= {"confounded": shortcut.confounded, "confounded_classes": shortcut.confounded_classes}
    return record
