"""What can be scored: the findings that a reader gives for any film, and the user's choices."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from hilum.data.table import TableError
from hilum.errors import HilumError
from hilum.evaluation.cases import NO_BOXES, Boxes, Case
from hilum.evaluation.numbers import Number, numbers_among
from hilum.evaluation.overlap import Overlap, open_mask
from hilum.vocabulary import ABNORMAL, FINDINGS, LUNGS, OPACITY, PNEUMONIA, finding_name, mask_column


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
    """Fixed for all films, so that a subgroup whose every film was refused is still scored.

    `findings` have a probability, the `decided` among them a decision, and the `boxed` ones lesions.
    `labelled` adds the findings that only the manifest has, on which a priority is scored too.
    `unscored` says what is wrong with each finding's column that holds anything but yes and no.
    """

    findings: tuple[str, ...]
    decided: frozenset[str]
    labelled: tuple[str, ...]
    unscored: dict[str, str]
    boxed: tuple[str, ...]
    masks: tuple[str, ...]
    numbers: tuple[Number, ...]
    classes: dict[str, tuple[str, ...]]
    groupings: tuple[Grouping, ...]
    has_priority: bool
    has_appearance: bool
    lesion_threshold: float | None

    @classmethod
    def of(cls, cases: Sequence[Case], groupings: Iterable[Grouping], threshold: float | None) -> "Scope":
        """`threshold` is the user's own, for the lesions of every finding."""
        findings = _in_order(name for case in cases for name in case.findings)
        has_priority = any(case.priority for case in cases)
        decided = {
            name for case in cases for name, answer in case.findings.items() if answer.has_operating_point
        }
        labelled, unscored = _labelled(cases, _in_order([*findings, *(FINDINGS if has_priority else ())]))
        scope = cls(
            findings=findings,
            decided=frozenset(decided or [PNEUMONIA]),  # bare probabilities of pneumonia are called at a half
            labelled=labelled,
            unscored=unscored,
            boxed=_in_order(name for case in cases for name in case.lesions if name not in unscored),
            masks=tuple(sorted({name for case in cases for name in case.masks_given}, key=_mask_order)),
            numbers=numbers_among({name for case in cases for name in case.numbers}),
            classes=_classes(cases),
            groupings=tuple(groupings),
            has_priority=has_priority,
            has_appearance=any(case.appearance for case in cases),
            lesion_threshold=threshold,
        )
        for grouping in scope.groupings:
            grouping.check(scope.classes.get(grouping.column, ()))
        return scope

    @property
    def truth_columns(self) -> list[str]:
        """The manifest's columns that the readings could be scored on."""
        boxes = ["boxes" if name == PNEUMONIA else "finding_boxes" for name in self.boxed]
        boxes += ["boxes"] * (OPACITY in self.masks)
        others = [*map(mask_column, self.masks), *(number.column for number in self.numbers)]
        return list(
            dict.fromkeys(["frontal", *self.findings, *self.labelled, *self.classes, *boxes, *others])
        )

    def completed(self, case: Case) -> Case:
        """The case with its truth, the user's threshold, and an empty mask for each that is missing."""
        row, least = case.row, self.lesion_threshold
        labels = {name: label for name in self.labelled if (label := row.finding(name)) is not None}
        true_boxes = {
            name: Boxes.true(boxes) if boxes else NO_BOXES
            for name in {PNEUMONIA, *self.boxed}
            if (boxes := row.boxes_of(name)) is not None
        }
        overlaps = {
            name: Overlap(0, float(open_mask(truth).mean()), 0)
            for name in self.masks
            if name not in case.overlaps and (truth := row.mask(name))
        }
        lesions = {
            name: each if least is None else each._replace(shown=each.table[:, 4] >= least)
            for name, each in case.lesions.items()
        }
        return replace(
            case, labels=labels, true_boxes=true_boxes, overlaps=case.overlaps | overlaps, lesions=lesions
        )


def _in_order(findings: Iterable[str]) -> tuple[str, ...]:
    """Each once: pneumonia first, `abnormal` last, and the others as they come."""
    return tuple(sorted(dict.fromkeys(findings), key=lambda name: (name != PNEUMONIA, name == ABNORMAL)))


def _mask_order(name: str) -> tuple[bool, bool, str]:
    return name != LUNGS, name != OPACITY, name


def _labelled(cases: Sequence[Case], findings: Iterable[str]) -> tuple[tuple[str, ...], dict[str, str]]:
    """The findings that some film has a label for, and the first fault in each column that cannot be read."""
    columns = {finding_name(name) for header in {case.row.columns for case in cases} for name in header}
    labelled, faults = [], {}
    for name in (name for name in findings if name in columns or name == PNEUMONIA):
        try:
            if {case.row.finding(name) for case in cases} - {None}:
                labelled.append(name)
        except TableError as error:
            faults[name] = " ".join(str(error).split())
    return tuple(labelled), faults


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
