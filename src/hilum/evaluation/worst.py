"""The films on which a reader did worst."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from hilum.evaluation.cases import Case
from hilum.evaluation.detection import box_pairs
from hilum.evaluation.results import Evaluation
from hilum.vocabulary import PNEUMONIA, finding_spec

_POOR_DICE = 0.9


class Mistake(NamedTuple):
    """`gravity` orders the mistakes of one kind; the `mask`, or else the boxes of `finding`, show it."""

    case: Case
    gravity: float
    says: str
    mask: str | None = None
    finding: str = PNEUMONIA


def worst_cases(evaluation: Evaluation, count: int = 8) -> dict[str, list[Mistake]]:
    """Up to `count` films for each kind of mistake that was made, gravest first."""
    cases = [case for case in evaluation.cases if case.status == "ok" and case.row.label("frontal") != "0"]
    kinds: dict[str, list[Mistake]] = {}
    made = [found for case in cases for found in _mistakes(case, evaluation)]
    for finding in dict.fromkeys(name for case in cases for name in case.lesions):
        made += _missed_boxes(cases, finding)
    for kind, mistake in made:
        kinds.setdefault(kind, []).append(mistake)
    worst = {kind: heapq.nlargest(count, of, key=lambda m: m.gravity) for kind, of in kinds.items()}
    return dict(sorted(worst.items())) if count else {}


def _mistakes(case: Case, evaluation: Evaluation) -> Iterator[tuple[str, Mistake]]:
    for name, truth in case.labels.items():
        answer = case.findings.get(name)
        if answer and answer.is_positive != truth and f"{name}.accuracy" in evaluation.overall.figures:
            kind = f"{finding_spec(name).label.capitalize()} {'missed' if truth else 'called wrongly'}"
            gravity, says = abs(answer.probability - truth), f"probability {answer.probability:.3f}"
            yield kind, Mistake(case, gravity, says, finding=name)
    for head, classes in case.classes.items():
        label = case.row.class_label(head, classes)
        if label and classes and (choice := max(classes, key=classes.__getitem__)) != label:
            yield (
                f"Wrong {head}",
                Mistake(case, classes[choice], f"{label}, called {choice} at {classes[choice]:.2f}"),
            )
    for name, overlap in case.overlaps.items():
        if overlap.true and overlap.dice < _POOR_DICE:
            yield f"Lowest Dice of {name}", Mistake(case, -overlap.dice, f"Dice {overlap.dice:.2f}", name)


def _missed_boxes(cases: list[Case], finding: str) -> Iterator[tuple[str, Mistake]]:
    films = [case for case in cases if finding in case.lesions and case.true_count(finding)]
    pairs = box_pairs(films, finding, shown=True)
    missed = pairs.true_counts - pairs.per_film(pairs.hits(0.1), None)
    kind = (
        "Lesions missed"
        if finding == PNEUMONIA
        else f"{finding_spec(finding).label.capitalize()} not located"
    )
    for case, lost, true in zip(films, missed, pairs.true_counts, strict=True):
        if lost:
            yield kind, Mistake(case, lost, f"{lost:.0f} of {true} missed even at IoU 0.1", finding=finding)
