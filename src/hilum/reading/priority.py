"""The order in which readings are shown: the one ranking of the terminal, the report and the worklist."""

from hilum.reading.reading import Reading
from hilum.vocabulary import FINDINGS, PNEUMONIA

OUTCOMES = ("positive", "uncertain", "ok", "negative", "unsuitable", "error")

LEVELS = ("urgent", "abnormal", "ok", "routine", "unsuitable", "error")
"""The priorities, and the statuses of the films that have none, in the order of a worklist."""

_BEFORE_PNEUMONIA = {*list(FINDINGS)[: list(FINDINGS).index(PNEUMONIA)]}
_OVER_ANY_EXTENT = 10


def outcome(reading: Reading) -> str:
    """The gravest decision among a reading's findings, or the status of a reading that has none."""
    decisions = (finding.decision for finding in reading.decided().values() if finding.decision)
    return min(decisions, key=OUTCOMES.index, default=reading.status)


def urgency(reading: Reading) -> tuple[int, float, float]:
    """Sorts the most urgent first.

    The order is by priority, and within it positive before uncertain. Then come the findings that the
    vocabulary puts before pneumonia, then the wider pneumonia, and then the highest probability among the
    findings that give the film its priority.
    """
    level = 2 * LEVELS.index(reading.priority or reading.status) + (outcome(reading) == "uncertain")
    decided = reading.decided()
    positive = {name for name, finding in decided.items() if finding.decision == "positive"}
    extent = reading.severity.extent if reading.severity and PNEUMONIA in positive else 0
    gravity = (extent or 0) + _OVER_ANY_EXTENT * bool(positive & _BEFORE_PNEUMONIA)
    leading = (each for name, each in decided.items() if reading.priority_of(name) == reading.priority)
    return level, -gravity, -max((each.probability or 0 for each in leading), default=0)
