"""The films on which a reader did worst."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from hilum.evaluation.cases import Case
from hilum.evaluation.detection import box_pairs
from hilum.evaluation.diagnosis import is_positive
from hilum.evaluation.results import Evaluation

_POOR_DICE = 0.9


class Mistake(NamedTuple):
    """`gravity` orders the mistakes of one kind; `mask` names the mask that shows this one, if any."""

    case: Case
    gravity: float
    says: str
    mask: str | None = None


def worst_cases(evaluation: Evaluation, count: int = 8) -> dict[str, list[Mistake]]:
    """Up to `count` films for each kind of mistake that was made, gravest first."""
    cases = [case for case in evaluation.cases if case.status == "ok" and case.row.label("frontal") != "0"]
    kinds: dict[str, list[Mistake]] = {}
    made = [found for case in cases for found in _mistakes(case)]
    for kind, mistake in [*made, *_missed_boxes(cases, evaluation.lesion_threshold)]:
        kinds.setdefault(kind, []).append(mistake)
    worst = {kind: heapq.nlargest(count, of, key=lambda m: m.gravity) for kind, of in kinds.items()}
    return dict(sorted(worst.items())) if count else {}


def _mistakes(case: Case) -> Iterator[tuple[str, Mistake]]:
    truth, finding = case.row.class_label("pneumonia"), case.pneumonia
    if truth and finding and is_positive(finding) != (truth == "1"):
        kind = "Pneumonia missed" if truth == "1" else "Pneumonia called wrongly"
        yield (
            kind,
            Mistake(case, abs(finding.probability - int(truth)), f"probability {finding.probability:.3f}"),
        )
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


def _missed_boxes(cases: list[Case], threshold: float | None) -> Iterator[tuple[str, Mistake]]:
    films = [case for case in cases if case.lesions and case.true_count]
    pairs = box_pairs(films)
    missed = pairs.true_counts - pairs.per_film(pairs.hits(0.1), threshold)
    for case, lost, true in zip(films, missed, pairs.true_counts, strict=True):
        if lost:
            yield "Lesions missed", Mistake(case, lost, f"{lost:.0f} of {true} missed even at IoU 0.1")
