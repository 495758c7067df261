"""Each film's truth beside its reading, with the masks boiled down to a few numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hilum.data import Row
from hilum.errors import HilumError
from hilum.evaluation.overlap import MASK_COLUMNS, Overlap, boxes_touched, open_mask, overlap
from hilum.evaluation.truth import joined
from hilum.reading import Pneumonia, Reading, Severity


class Boxes(NamedTuple):
    """`table` is `(n, 5)`: corners and score."""

    table: np.ndarray
    types: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Case:
    """A film of the manifest. `status` is its reading's, or "missing"; None is unknown or not given."""

    row: Row
    patient: int
    true_boxes: Boxes | None
    status: str = "missing"
    source: str | None = None
    model: str | None = None
    pneumonia: Pneumonia | None = None
    classes: dict[str, dict[str, float]] = field(default_factory=dict)
    lesions: Boxes | None = None
    lesion_threshold: float | None = None
    severity: Severity | None = None
    mask_files: dict[str, Path] = field(default_factory=dict)
    masks_given: frozenset[str] = frozenset()
    overlaps: dict[str, Overlap] = field(default_factory=dict)
    touched: int = 0

    @property
    def true_count(self) -> int:
        return len(self.true_boxes.types) if self.true_boxes else 0


def unread_cases(films: dict[str, list[Row]]) -> dict[str, Case]:
    """A case for each film, as yet without its reading. A film without a patient is its own."""
    patients: dict[tuple[bool, str], int] = {}
    cases = {}
    for key, rows in films.items():
        row = joined(rows)
        patient = patients.setdefault((not row.patient, (row.patient or "").casefold() or key), len(patients))
        boxes = row.boxes
        truth = None if boxes is None else _boxes([(*box[:4], 1) for box in boxes], (b.type for b in boxes))
        cases[key] = Case(row, patient, truth)
    return cases


def _boxes(table: Sequence[tuple[float, ...]], types: Iterable[str]) -> Boxes:
    return Boxes(np.array(table, float).reshape(-1, 5), tuple(types))


def with_reading(case: Case, reading: Reading, folder: Path) -> Case:
    """The case with what a reading says of it. The paths of its masks start from `folder`."""
    if reading.status != "ok":
        return replace(case, status=reading.status, source=reading.source, model=reading.model)
    _check(reading)
    lesions = None
    if reading.lesions is not None:
        table = [(*lesion.box, lesion.score) for lesion in reading.lesions]
        lesions = _boxes(table, (lesion.type for lesion in reading.lesions))
    files = {name: folder / path for name, path in (reading.masks or {}).items() if name in MASK_COLUMNS}
    given = frozenset(
        name
        for name in MASK_COLUMNS
        if getattr(reading, name) is not None or (name in files and files[name].is_file())
    )
    overlaps, touched = _compare_masks(case, reading, files, given)
    return Case(
        case.row,
        case.patient,
        case.true_boxes,
        status="ok",
        source=reading.source,
        model=reading.model,
        pneumonia=reading.pneumonia,
        classes={head.lower(): _lower(classes) for head, classes in (reading.classes or {}).items()},
        lesions=lesions,
        lesion_threshold=reading.lesion_threshold,
        severity=reading.severity,
        mask_files=files,
        masks_given=given,
        overlaps=overlaps,
        touched=touched,
    )


def _check(reading: Reading) -> None:
    """Percentages, logits and boxes given by their size would otherwise be scored without complaint."""
    for head, classes in (reading.classes or {}).items():
        if not all(0 <= probability <= 1 for probability in classes.values()):
            raise HilumError(f"the reading of {reading.source}: probabilities of {head} must be from 0 to 1")
    for lesion in reading.lesions or ():
        x0, y0, x1, y1 = lesion.box
        if x1 < x0 or y1 < y0:
            raise HilumError(
                f"the reading of {reading.source}: box {lesion.box} is not corners x0, y0, x1, y1"
            )


def _lower(classes: dict[str, float]) -> dict[str, float]:
    return {name.casefold(): probability for name, probability in classes.items()}


def _compare_masks(
    case: Case, reading: Reading, files: dict[str, Path], given: frozenset[str]
) -> tuple[dict[str, Overlap], int]:
    overlaps, touched = {}, 0
    for name in given:
        truth = case.row.path_in(MASK_COLUMNS[name])
        boxes = case.true_boxes if name == "opacity" and case.true_count else None
        if truth or boxes:
            mask = getattr(reading, name)
            mask = open_mask(files[name]) if mask is None else mask.astype(bool, copy=False)
            if truth:
                overlaps[name] = overlap(open_mask(truth), mask)
            if boxes:
                touched = boxes_touched(mask, boxes.table[:, :4], reading.width, reading.height)
    return overlaps, touched


def with_empty_masks(case: Case, names: Iterable[str]) -> Case:
    """The case with an empty mask in place of each of these that its reading lacks."""
    overlaps = {
        name: Overlap(0, float(open_mask(truth).mean()), 0)
        for name in names
        if name not in case.overlaps and (truth := case.row.path_in(MASK_COLUMNS[name]))
    }
    return replace(case, overlaps=case.overlaps | overlaps) if overlaps else case
