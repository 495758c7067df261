"""Each film's truth beside its reading, with the masks reduced to a few numbers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hilum.data import Box, Row
from hilum.data.patients import patients_of
from hilum.errors import HilumError
from hilum.evaluation.overlap import Overlap, boxes_touched, open_mask, overlap
from hilum.evaluation.truth import joined
from hilum.film.checksum import checksum
from hilum.reading import Lesion, Reading
from hilum.vocabulary import OPACITY

DEFAULT_THRESHOLD = 0.5
VALUES = "values."


class Boxes(NamedTuple):
    """`table` is `(n, 5)`: corners and score. `shown` marks the boxes that count at the operating point."""

    table: np.ndarray
    types: tuple[str, ...]
    shown: np.ndarray

    @classmethod
    def true(cls, boxes: Sequence[Box]) -> "Boxes":
        table = np.array([(*box[:4], 1) for box in boxes], float).reshape(-1, 5)
        return cls(table, tuple(box.type for box in boxes), np.ones(len(boxes), bool))

    @classmethod
    def listed(cls, lesions: Sequence[Lesion]) -> "Boxes":
        table = np.array([(*each.box, each.score) for each in lesions], float).reshape(-1, 5)
        shown = np.array([not each.faint for each in lesions], bool)
        return cls(table, tuple(each.type for each in lesions), shown)


NO_BOXES = Boxes.true(())


class Answer(NamedTuple):
    """What a reading says of one finding on the whole film."""

    probability: float
    threshold: float | None
    decision: str | None

    @property
    def has_operating_point(self) -> bool:
        return self.decision is not None or self.threshold is not None

    @property
    def is_positive(self) -> bool:
        """The decision, or where it is uncertain or absent, the side of the threshold."""
        if self.decision in ("positive", "negative"):
            return self.decision == "positive"
        return self.probability >= (DEFAULT_THRESHOLD if self.threshold is None else self.threshold)


class Midline(NamedTuple):
    """The line between the patient's sides: at this x (`axis` 0), or this y if the film lies sideways."""

    axis: int
    position: float


@dataclass(frozen=True, slots=True)
class Case:
    """A film of the manifest. `status` is its reading's, or "missing"; what is unknown is left out.

    `labels` and `true_boxes` are the truth of each finding, and the other fields are from the reading.
    `changed` says that the file is no longer the one that was read, and `seen` whether the model was
    "trained" or "calibrated" on it. `numbers` holds `extent`, `involved`, `ctr`, and each `values.NAME`.
    """

    row: Row
    patient: int
    labels: dict[str, bool] = field(default_factory=dict)
    true_boxes: dict[str, Boxes] = field(default_factory=dict)
    status: str = "missing"
    source: str | None = None
    model: str | None = None
    changed: bool = False
    seen: str | None = None
    findings: dict[str, Answer] = field(default_factory=dict)
    priority: str | None = None
    appearance: str | None = None
    classes: dict[str, dict[str, float]] = field(default_factory=dict)
    lesions: dict[str, Boxes] = field(default_factory=dict)
    lesion_threshold: float | None = None
    midline: Midline | None = None
    numbers: dict[str, float] = field(default_factory=dict)
    mask_files: dict[str, Path] = field(default_factory=dict)
    masks_given: frozenset[str] = frozenset()
    overlaps: dict[str, Overlap] = field(default_factory=dict)
    touched: int = 0

    def true_count(self, finding: str) -> int:
        return len(self.true_boxes.get(finding, NO_BOXES).types)


def unread_cases(films: dict[str, list[Row]]) -> dict[str, Case]:
    """A case for each film, as yet without its reading. Films that may be one person's share a number."""
    rows = list(map(joined, films.values()))
    groups = sorted(patients_of(rows).groups, key=min)
    patients = {index: number for number, group in enumerate(groups) for index in group}
    return {key: Case(rows[index], patients[index]) for index, key in enumerate(films)}


def with_reading(case: Case, reading: Reading, folder: Path) -> Case:
    """The case with what a reading says of it. The paths of its masks start from `folder`."""
    changed = _has_changed(case.row.path, reading) if reading.checksum else False
    if reading.status != "ok":
        return replace(
            case, status=reading.status, source=reading.source, model=reading.model, changed=changed
        )
    _check(reading)
    files = {name: folder / path for name, path in (reading.masks or {}).items()}
    given = frozenset([*reading.mask_arrays, *(name for name, path in files.items() if path.is_file())])
    overlaps, touched = _compare_masks(case.row, reading, files, given)
    findings = reading.findings.items()
    return Case(
        case.row,
        case.patient,
        status="ok",
        source=reading.source,
        model=reading.model,
        changed=changed,
        findings={
            name: Answer(each.probability, each.threshold, each.decision)
            for name, each in findings
            if each.probability is not None
        },
        priority=reading.priority,
        appearance=reading.appearance,
        classes={head.lower(): _lower(classes) for head, classes in (reading.classes or {}).items()},
        lesions={
            name: Boxes.listed(each.lesions) if each.lesions else NO_BOXES
            for name, each in findings
            if each.lesions is not None
        },
        lesion_threshold=reading.lesion_threshold,
        midline=_midline(reading),
        numbers=_numbers(reading),
        mask_files=files,
        masks_given=given,
        overlaps=overlaps,
        touched=touched,
    )


def _has_changed(path: Path, reading: Reading) -> bool:
    with suppress(OSError):  # a film need not be at hand to be scored
        return path.is_file() and checksum(path) != reading.checksum
    return False


def _check(reading: Reading) -> None:
    """Percentages, logits and boxes given by their size would otherwise be scored without complaint."""
    for head, classes in (reading.classes or {}).items():
        if not all(0 <= probability <= 1 for probability in classes.values()):
            raise HilumError(f"the reading of {reading.source}: probabilities of {head} must be from 0 to 1")
    for lesion in (lesion for finding in reading.findings.values() for lesion in finding.lesions or ()):
        x0, y0, x1, y1 = lesion.box
        if x1 < x0 or y1 < y0:
            raise HilumError(
                f"the reading of {reading.source}: box {lesion.box} is not corners x0, y0, x1, y1"
            )


def _lower(classes: dict[str, float]) -> dict[str, float]:
    return {name.casefold(): probability for name, probability in classes.items()}


def _midline(reading: Reading) -> Midline | None:
    """The middle of the chest where the reading measured its width, and else that of the film."""
    axis = reading.orientation.turns % 2 if reading.orientation else 0
    if reading.measurements and (chest := reading.measurements.chest_line):
        return Midline(axis, (chest[axis] + chest[axis + 2]) / 2)
    size = (reading.width, reading.height)[axis]
    return Midline(axis, size / 2) if size else None


def _numbers(reading: Reading) -> dict[str, float]:
    severity, measurements = reading.severity, reading.measurements
    numbers = {"extent": severity.extent, "involved": severity.involved} if severity else {}
    numbers |= {"ctr": measurements.ctr} if measurements else {}
    numbers |= {f"{VALUES}{name.lower()}": value for name, value in (reading.values or {}).items()}
    return {name: number for name, number in numbers.items() if number is not None}


def _compare_masks(
    row: Row, reading: Reading, files: dict[str, Path], given: frozenset[str]
) -> tuple[dict[str, Overlap], int]:
    overlaps, touched = {}, 0
    for name in given:
        truth, boxes = row.mask(name), row.boxes if name == OPACITY else None
        if truth or boxes:
            mask = reading.mask_arrays.get(name)
            mask = open_mask(files[name]) if mask is None else mask.astype(bool, copy=False)
            if truth:
                overlaps[name] = overlap(open_mask(truth), mask)
            if boxes:
                touched = boxes_touched(mask, Boxes.true(boxes).table[:, :4], reading.width, reading.height)
    return overlaps, touched
