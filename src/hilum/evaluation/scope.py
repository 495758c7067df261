"""What can be scored: the findings that a reader gives for any film, and the user's choices."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from hilum.errors import HilumError
from hilum.evaluation.cases import Case
from hilum.evaluation.overlap import MASK_COLUMNS

OPACITY = "opacity"


@dataclass(frozen=True)
class Grouping:
    """Some classes of a label against others, or against the rest if `negative` is empty."""

    column: str
    positive: tuple[str, ...]
    negative: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Grouping":
        """From `triage=covid/other+normal`, or `grade=typical+indeterminate` for against the rest."""
        column, _, classes = text.casefold().partition("=")
        sides = [tuple(name.strip() for name in side.split("+")) for side in classes.split("/")]
        names = [name for side in sides for name in side]
        if len(sides) > 2 or not all([column, *names]) or len(set(names)) < len(names):
            raise HilumError(f"{text!r} is not a grouping such as triage=covid/other+normal")
        return cls(column.strip(), *sides)

    @property
    def name(self) -> str:
        return f"{'+'.join(self.positive)}_vs_{'+'.join(self.negative) or 'rest'}"

    def score(self, classes: Mapping[str, float]) -> float:
        """The positive classes' probability, as a share of both sides' if the other side is named."""
        part, other = (sum(classes.get(name, 0) for name in side) for side in (self.positive, self.negative))
        if not self.negative:
            return part
        return part / (part + other) if part + other else 0.5

    def check(self, classes: Sequence[str]) -> None:
        if unknown := [name for name in self.positive + self.negative if name not in classes]:
            known = f"Its classes: {', '.join(classes)}" if classes else "It needs both readings and labels"
            raise HilumError(f"{self.column} has no class {unknown[0]!r} to group. {known}")


@dataclass(frozen=True)
class Scope:
    """Fixed for all films, so that a subgroup whose every film was refused is still scored."""

    findings: frozenset[str]
    classes: dict[str, tuple[str, ...]]
    lesion_types: tuple[str, ...]
    groupings: tuple[Grouping, ...]
    lesion_threshold: float | None

    @classmethod
    def of(cls, cases: Sequence[Case], groupings: Iterable[Grouping], threshold: float | None) -> "Scope":
        findings = {name for case in cases for name in case.masks_given}
        findings |= {name for name in ("pneumonia", "lesions") if any(getattr(case, name) for case in cases)}
        severities = [case.severity for case in cases if case.severity]
        findings |= {n for n in ("extent", "involved") if any(getattr(s, n) is not None for s in severities)}
        own = {case.lesion_threshold for case in cases if case.lesions}
        threshold = own.pop() if threshold is None and len(own) == 1 else threshold
        scope = cls(frozenset(findings), _classes(cases), _lesion_types(cases), tuple(groupings), threshold)
        for grouping in scope.groupings:
            grouping.check(scope.classes.get(grouping.column, ()))
        return scope

    @property
    def masks(self) -> list[str]:
        return [name for name in MASK_COLUMNS if name in self.findings]

    @property
    def truth_columns(self) -> list[str]:
        """The manifest's columns that are scored."""
        columns = {"pneumonia": ["pneumonia"], "lesions": ["boxes"], "lungs": ["lung_mask"]}
        columns |= {
            "opacity": ["opacity_mask", "boxes"],
            "extent": ["extent", "brixia"],
            "involved": ["brixia"],
        }
        return ["frontal", *self.classes, *(c for finding in sorted(self.findings) for c in columns[finding])]


def _classes(cases: Sequence[Case]) -> dict[str, tuple[str, ...]]:
    """For each head that has labels, the reader's classes and then any others among the labels."""
    heads: dict[str, dict[str, float]] = {}
    for case in cases:
        for head, classes in case.classes.items():
            heads.setdefault(head, {}).update(classes)
    labels = {
        head: {name for case in cases if (name := case.row.class_label(head, given))}
        for head, given in heads.items()
    }
    return {h: (*given, *sorted(labels[h] - set(given))) for h, given in heads.items() if labels[h] and given}


def _lesion_types(cases: Sequence[Case]) -> tuple[str, ...]:
    """The types among the true boxes, if the reader gives any of them."""
    found = {kind for case in cases if case.lesions for kind in case.lesions.types}
    true = {kind.casefold() for case in cases if case.true_boxes for kind in case.true_boxes.types}
    return tuple(sorted(true - {OPACITY})) if true.intersection(map(str.casefold, found)) - {OPACITY} else ()
