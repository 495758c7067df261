"""A row's label for a class head."""

from hilum.data import Row
from hilum.model.card import Heads
from hilum.vocabulary import PNEUMONIA


def presence_of(row: Row, finding: str) -> bool | None:
    """Whether a film has a finding, by its column or else by its own box; None if that is unknown."""
    present = row.finding(finding)
    return True if present is None and finding != PNEUMONIA and row.boxes_of(finding) else present


def class_of(row: Row, head: str, heads: Heads) -> str | None:
    """A film's class, or None if it is unknown."""
    if head not in heads.findings:
        return row.class_label(head, heads.classes.get(head, ()))
    return None if (present := presence_of(row, head)) is None else str(int(present))
