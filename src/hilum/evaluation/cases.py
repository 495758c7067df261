"""Each film's truth beside its reading, with the masks boiled down to a few numbers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hilum.data import Manifest, Row
from hilum.errors import HilumError
from hilum.evaluation.overlap import MASK_COLUMNS, Overlap, boxes_touched, open_mask, overlap
from hilum.evaluation.pairing import FilmIndex, Likeness
from hilum.evaluation.truth import joined
from hilum.reading import Pneumonia, Reading, Severity, load_readings
from hilum.work import Progress, threaded

Readings = str | Path | Iterable[Reading]
"""The path of a `readings.jsonl`, or readings in memory."""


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


@dataclass(frozen=True)
class Paired:
    """The `cases`, in the manifest's order, and the sources of readings that need a word of caution."""

    cases: dict[str, Case]
    strangers: list[str]
    loosely_matched: list[str]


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


def pair(readings: Readings, manifest: Manifest, unread: dict[str, Case], progress: Progress) -> Paired:
    """Give the cases their readings, one at a time. Readings of the manifest's other films are passed by."""
    index, strangers = FilmIndex(manifest), []
    stream, folder = open_readings(readings)

    def wanted() -> Iterator[tuple[str, Likeness, Reading]]:
        for reading in stream:
            if (match := index.find(reading.source)) is None:
                strangers.append(reading.source)
            elif match[0] in unread:
                yield *match, reading

    def read(item: tuple[str, Likeness, Reading]) -> tuple[str, Likeness, Case]:
        return item[0], item[1], _with_reading(unread[item[0]], item[2], folder)

    has_masks = any(case.row.lung_mask or case.row.opacity_mask for case in unread.values())
    candidates: dict[str, list[tuple[Likeness, Case]]] = {}
    for key, likeness, case in (threaded if has_masks else map)(read, wanted()):
        candidates.setdefault(key, []).append((likeness, case))
        if len(candidates) % 50 == 0:
            progress("Matching readings", len(candidates), len(unread))
    progress("Matching readings", len(unread), len(unread))
    if not candidates:
        raise HilumError(_nothing_matched(manifest, strangers, next(iter(unread), "")))
    cases, loose = dict(unread), []
    for key, found in candidates.items():
        likeness, cases[key] = _closest(found)
        strangers += [str(case.source) for other, case in found if other != likeness]
        loose += [str(cases[key].source)] * (likeness > Likeness.SAME_FILE)
    return Paired(cases, strangers, loose)


def open_readings(readings: Readings) -> tuple[Iterable[Reading], Path]:
    """The readings, and the folder to which their masks' paths are relative."""
    if not isinstance(readings, str | Path):
        return readings, Path()
    path = Path(readings) / "readings.jsonl" if Path(readings).is_dir() else Path(readings)
    return load_readings(path), path.parent


def _closest(found: list[tuple[Likeness, Case]]) -> tuple[Likeness, Case]:
    (likeness, case), *others = sorted(found, key=lambda candidate: candidate[0])
    for other_likeness, other in others:
        if _answer(other) != _answer(case) and (
            other_likeness == likeness or other_likeness <= Likeness.SAME_FILE
        ):
            raise HilumError(
                f"{case.row.file} has two readings that differ, as {case.source} and {other.source}. "
                "Keep one, or read the manifest itself"
            )
    return likeness, case


def _answer(case: Case) -> tuple[object, ...]:
    lesions = case.lesions and (case.lesions.table.tolist(), case.lesions.types)
    return case.status, case.pneumonia, case.classes, lesions, case.severity, case.overlaps


def _nothing_matched(manifest: Manifest, strangers: list[str], film: str) -> str:
    if not film:
        return f"{manifest.path} lists no film"
    example = f"; one names {strangers[0]}, while the manifest has names like {film}" if strangers else ""
    return f"no reading is of a film that was chosen from {manifest.path}{example}"


def _boxes(table: Sequence[tuple[float, ...]], types: Iterable[str]) -> Boxes:
    return Boxes(np.array(table, float).reshape(-1, 5), tuple(types))


def _with_reading(case: Case, reading: Reading, folder: Path) -> Case:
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
        truth = getattr(case.row, MASK_COLUMNS[name])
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
        if name not in case.overlaps and (truth := getattr(case.row, MASK_COLUMNS[name]))
    }
    return replace(case, overlaps=case.overlaps | overlaps) if overlaps else case
