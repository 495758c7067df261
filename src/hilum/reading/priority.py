"""The order in which readings are shown: the one ranking of the terminal, the report and the worklist."""

from hilum.reading.reading import Reading
from hilum.vocabulary import PNEUMONIA

OUTCOMES = ("positive", "uncertain", "ok", "negative", "unsuitable", "error")

LEVELS = ("urgent", "abnormal", "ok", "routine", "unsuitable", "error")
"""The priorities, and the statuses of the films that have none, in the order of a worklist."""


def outcome(reading: Reading) -> str:
    """The gravest decision among a reading's findings, or the status of a reading that has none."""
    decisions = (finding.decision for finding in reading.decided().values() if finding.decision)
    return min(decisions, key=OUTCOMES.index, default=reading.status)


def urgency(reading: Reading) -> tuple[int, float, float]:
    """Sorts the most urgent first.

    The order is by priority, and within it positive before uncertain; then by the extent of a pneumonia;
    then by the highest probability among the findings that give the film its priority.
    """
    level = 2 * LEVELS.index(reading.priority or reading.status) + (outcome(reading) == "uncertain")
    decided = reading.decided()
    has_pneumonia = PNEUMONIA in decided and decided[PNEUMONIA].decision == "positive"
    extent = reading.severity.extent if reading.severity and has_pneumonia else 0
    leading = (each for name, each in decided.items() if reading.priority_of(name) == reading.priority)
    return level, -(extent or 0), -max((each.probability or 0 for each in leading), default=0)
