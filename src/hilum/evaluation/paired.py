"""Giving each film of the manifest its one reading."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from hilum.data import Manifest
from hilum.data.frame import table_of_frame
from hilum.data.table import is_table
from hilum.errors import HilumError
from hilum.evaluation.cases import Case, with_reading
from hilum.evaluation.pairing import FilmIndex, Likeness
from hilum.evaluation.probability_table import read_probabilities, table_readings
from hilum.parallel import Progress, threaded
from hilum.reading import Reading, load_readings
from hilum.reading.reading import READINGS
from hilum.reading.run import Run

Readings = str | Path | Iterable[Reading]
"""The path of a `readings.jsonl`; a table of probabilities, as a file or a DataFrame; or `Reading`s."""


@dataclass(frozen=True)
class Paired:
    """The `cases`, in the manifest's order, and the sources of readings that need a word of caution."""

    cases: dict[str, Case]
    unmatched: list[str]
    loosely_matched: list[str]
    notes: list[str]


def pair(readings: Readings, manifest: Manifest, unread: dict[str, Case], progress: Progress) -> Paired:
    """Give the cases their readings, one at a time. Readings of the manifest's other films are passed by."""
    index, unmatched = FilmIndex(manifest), []
    stream, folder, notes = _open(readings, manifest)

    def wanted() -> Iterator[tuple[str, Likeness, Reading]]:
        for reading in stream:
            if (match := index.find(reading.source)) is None:
                unmatched.append(reading.source)
            elif match[0] in unread:
                yield *match, reading

    def read(item: tuple[str, Likeness, Reading]) -> tuple[str, Likeness, Case]:
        return item[0], item[1], with_reading(unread[item[0]], item[2], folder)

    has_masks = any(column.lower().endswith("_mask") for column in manifest.columns)
    candidates: dict[str, list[tuple[Likeness, Case]]] = {}
    for key, likeness, case in (threaded if has_masks else map)(read, wanted()):
        candidates.setdefault(key, []).append((likeness, case))
        if len(candidates) % 50 == 0:
            progress("Matching readings", len(candidates), len(unread))
    progress("Matching readings", len(unread), len(unread))
    if not candidates:
        raise HilumError(_nothing_matched(manifest, unmatched, next(iter(unread), "")))
    cases, loose = dict(unread), []
    for key, found in candidates.items():
        likeness, cases[key] = _closest(found)
        unmatched += [str(case.source) for other, case in found if other != likeness]
        if likeness > Likeness.SAME_FILE:
            loose.append(str(cases[key].source))
    return Paired(cases, unmatched, loose, notes)


def readings_file(readings: str | Path | Run) -> Path:
    """The file itself, or the one in a run's folder."""
    path = readings.folder if isinstance(readings, Run) else Path(readings)
    return path / READINGS if path.is_dir() else path


def _open(readings: Readings, truth: Manifest) -> tuple[Iterable[Reading], Path, list[str]]:
    """The readings, the folder to which their masks' paths are relative, and notes on a table's columns."""
    if not isinstance(readings, str | Path | Run):
        is_frame = hasattr(readings, "columns")
        stream, notes = table_readings(table_of_frame(readings), truth) if is_frame else (readings, [])
        return stream, Path(), notes
    path = readings_file(readings)
    stream, notes = (
        table_readings(read_probabilities(path), truth) if is_table(path) else (load_readings(path), [])
    )
    return stream, path.parent, notes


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
    lesions = {name: (each.table.tolist(), each.types) for name, each in case.lesions.items()}
    return case.status, case.findings, case.classes, lesions, case.numbers, case.overlaps


def _nothing_matched(manifest: Manifest, unmatched: list[str], film: str) -> str:
    if not film:
        return f"{manifest.path} lists no film"
    example = f"; one names {unmatched[0]}, while the manifest has names like {film}" if unmatched else ""
    return f"no reading is of a film that was chosen from {manifest.path}{example}"
