"""Films and masks decoded and preprocessed once, and kept on disk at the network's size."""

import hashlib
import importlib.metadata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from hilum.data import Row
from hilum.errors import HilumError
from hilum.files import replacing
from hilum.film import frame_of, load, load_mask
from hilum.geometry import Frame
from hilum.model.card import Heads, Input
from hilum.model.model import Model
from hilum.parallel import Progress, threaded
from hilum.reading.screening import ScreenedFilm
from hilum.training.outputs import boxes_key, mask_channels
from hilum.training.processes import once
from hilum.vocabulary import PNEUMONIA


@dataclass(frozen=True)
class Prepared:
    """Each row's film and masks as bytes, and each finding's boxes from 0 to 1, filled up with zeros."""

    rows: Sequence[Row]
    films: np.ndarray
    masks: np.ndarray
    boxes: np.ndarray
    finding_boxes: dict[str, np.ndarray] = field(default_factory=dict)


def fingerprint(rows: Sequence[Row], heads: Heads, *settings: object) -> str:
    """Changes when a setting does, or a row's boxes or one of its files."""
    digest = hashlib.sha256(repr(settings).encode())
    for row in rows:
        files = [path and _version(path) for path in (row.path, *map(row.mask, mask_channels(heads)))]
        digest.update(repr((row.file, row.label("boxes"), row.label("finding_boxes"), files)).encode())
    return digest.hexdigest()[:16]


def _version(path: Path) -> tuple[str, int, int]:
    return (path.name, (status := path.stat()).st_size, status.st_mtime_ns) if path.exists() else ("", 0, 0)


def prepare(
    rows: Sequence[Row], settings: Input, heads: Heads, guide: Model | None, folder: Path, progress: Progress
) -> Prepared:
    """The prepared rows, from `folder` if they are there. Every file that cannot be read is named."""
    makers = importlib.metadata.version("hilum"), settings.needs_lungs and guide and guide.name
    layout, places = _layout(rows, settings, heads), [row.path.absolute() for row in rows]
    path = folder / f"{fingerprint(rows, heads, settings, layout, makers, places)}.npy"
    fill = partial(_fill, settings=settings, heads=heads, guide=guide)
    once(lambda: write_records(path, _records(rows, layout, fill, progress), len(rows)))
    stored = np.load(path, mmap_mode="r")
    finding_boxes = {name: stored[_field(name)] for name in heads.finding_boxes}
    return Prepared(rows, stored["film"], stored["masks"], stored["boxes"], finding_boxes)


def _field(finding: str) -> str:
    """The field of a finding's boxes in a record. The header of a `.npy` file cannot hold every letter."""
    return boxes_key(finding).encode("ascii", "backslashreplace").decode()


def _layout(rows: Sequence[Row], settings: Input, heads: Heads) -> np.dtype:
    size = settings.size
    most = {
        name: max(len(row.boxes_of(name) or ()) for row in rows) or 1
        for name in (PNEUMONIA, *heads.finding_boxes)
    }
    return np.dtype(
        [
            ("film", "u1", (sum(settings.channels), size, size)),
            ("masks", "u1", (len(mask_channels(heads)), size // 2, size // 2)),
            *((_field(name), "f4", (count, 4)) for name, count in most.items()),
        ]
    )


def _records(
    rows: Sequence[Row], layout: np.dtype, fill: Callable[[np.void, Row], None], progress: Progress
) -> Iterator[np.ndarray]:
    def record_of(row: Row) -> np.ndarray | str:
        record = np.zeros(1, layout)
        try:
            fill(record[0], row)
        except HilumError as error:
            return f"row {row.line}, {row.file}: {error}"
        return record

    problems = []
    for done, record in enumerate(threaded(record_of, rows), 1):
        if isinstance(record, str):
            problems.append(record)
        else:
            yield record
        progress("Preparing films", done, len(rows))
    if problems:
        listed = "\n  ".join(problems[:20])
        raise HilumError(f"{rows[0].manifest}: {len(problems)} film(s) cannot be used:\n  {listed}")


def write_records(path: Path, parts: Iterable[np.ndarray], count: int) -> None:
    """Make a `.npy` file of `count` records from `parts`, unless it is there already.

    It is written as a stream, since a memory map on a full disk would end the process with a bus error.
    """
    if path.exists():
        return
    with replacing(path) as temporary, temporary.open("wb") as file:
        for part in parts:
            if not file.tell():
                header = np.lib.format.header_data_from_array_1_0(part) | {"shape": (count,)}
                np.lib.format.write_array_header_2_0(file, header)
            file.write(part.tobytes())


def _fill(record: np.void, row: Row, settings: Input, heads: Heads, guide: Model | None) -> None:
    film, frame = network_input(row, settings, guide)
    record["film"] = np.rint(film * 255)
    for channel, name in enumerate(mask_channels(heads)):
        if (mask := mask_in_frame(row, name, frame, settings.size // 2)) is not None:
            record["masks"][channel] = mask
    for name in (PNEUMONIA, *heads.finding_boxes):
        if boxes := row.boxes_of(name):
            corners = np.array([box[:4] for box in boxes])
            if (corners[:, :2] >= (frame.width, frame.height)).any():
                raise HilumError(
                    f"a box lies outside the film, which is {frame.width} by {frame.height} pixels"
                )
            record[_field(name)][: len(corners)] = frame.take_boxes(corners).clip(0, 1)


def network_input(row: Row, settings: Input, guide: Model | None) -> tuple[np.ndarray, Frame]:
    """A row's film, preprocessed as for reading, and the part of the film that this shows."""
    pixels = load(row.path, detail=settings.detail).pixels
    frame = frame_of(pixels)
    return ScreenedFilm(pixels, frame).input(settings, guide), frame


def mask_in_frame(row: Row, name: str, frame: Frame, size: int) -> np.ndarray | None:
    """A row's mask as a square of bytes, or None if it has none."""
    if not (path := row.mask(name)):
        return None
    try:
        return frame.take(load_mask(path) * np.uint8(255), size)
    except HilumError as error:
        raise HilumError(f"its mask {path.name}: {error}") from error
