"""What a row teaches a class head."""

from hilum.data import Row
from hilum.model.card import Heads
from hilum.vocabulary import PNEUMONIA


def class_of(row: Row, head: str, heads: Heads) -> str | None:
    """A film's class, or None if it is unknown. A finding's own box says that the film has that finding."""
    if head not in heads.findings:
        return row.class_label(head, heads.classes.get(head, ()))
    if (present := row.finding(head)) is None:
        return "1" if head != PNEUMONIA and row.boxes_of(head) else None
    return str(int(present))
