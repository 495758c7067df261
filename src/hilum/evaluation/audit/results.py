"""What an audit gives back."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from hilum.evaluation.audit.boxes import StrayBox
from hilum.evaluation.audit.leaks import CopyGroup, Leak
from hilum.evaluation.audit.shortcuts import LabelAudit, Shortcut
from hilum.evaluation.audit.survey import Surveyed, Unreadable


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
            "copies": list(map(_group, self.copies)),
        }


def _group(group: Leak | CopyGroup) -> dict[str, Any]:
    return vars(group) | {"members": [member._asdict() for member in group.members]}


def _label(label: LabelAudit) -> dict[str, Any]:
    return vars(label) | {"shortcuts": {clue: _shortcut(each) for clue, each in label.shortcuts.items()}}


def _shortcut(shortcut: Shortcut) -> dict[str, Any]:
    if shortcut.skipped:
        return {"films": shortcut.films, "skipped": shortcut.skipped}
    aucs = {name: {"value": f.value, "low": f.low, "high": f.high} for name, f in shortcut.aucs.items()}
    return {"films": shortcut.films, "confounded": shortcut.confounded, "auc": aucs}
