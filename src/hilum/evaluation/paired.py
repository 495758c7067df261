"""Giving each film of the manifest its one reading."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from hilum.data import Manifest
from hilum.errors import HilumError
from hilum.evaluation.cases import Case, with_reading
from hilum.evaluation.pairing import FilmIndex, Likeness
from hilum.parallel import Progress, threaded
from hilum.reading import Reading, load_readings

Readings = str | Path | Iterable[Reading]
"""The path of a `readings.jsonl`, or readings in memory."""


@dataclass(frozen=True)
class Paired:
    """The `cases`, in the manifest's order, and the sources of readings that need a word of caution."""

    cases: dict[str, Case]
    strangers: list[str]
    loosely_matched: list[str]


def pair(readings: Readings, manifest: Manifest, unread: dict[str, Case], progress: Progress) -> Paired:
    """Give the cases their readings, one at a time. Readings of the manifest's other films are passed by."""
    index, strangers = FilmIndex(manifest), []
    stream, folder = _open(readings)

    def wanted() -> Iterator[tuple[str, Likeness, Reading]]:
        for reading in stream:
            if (match := index.find(reading.source)) is None:
                strangers.append(reading.source)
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
        raise HilumError(_nothing_matched(manifest, strangers, next(iter(unread), "")))
    cases, loose = dict(unread), []
    for key, found in candidates.items():
        likeness, cases[key] = _closest(found)
        strangers += [str(case.source) for other, case in found if other != likeness]
        if likeness > Likeness.SAME_FILE:
            loose.append(str(cases[key].source))
    return Paired(cases, strangers, loose)


def _open(readings: Readings) -> tuple[Iterable[Reading], Path]:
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
    lesions = {name: (each.table.tolist(), each.types) for name, each in case.lesions.items()}
    return case.status, case.findings, case.classes, lesions, case.numbers, case.overlaps


def _nothing_matched(manifest: Manifest, strangers: list[str], film: str) -> str:
    if not film:
        return f"{manifest.path} lists no film"
    example = f"; one names {strangers[0]}, while the manifest has names like {film}" if strangers else ""
    return f"no reading is of a film that was chosen from {manifest.path}{example}"
