"""Films and masks decoded and preprocessed once, and kept on disk at the network's size."""

import hashlib
import importlib.metadata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hilum.data import Row
from hilum.errors import HilumError
from hilum.files import replacing
from hilum.film import frame_of, load, load_mask
from hilum.model.card import Input
from hilum.model.model import Model
from hilum.parallel import Progress, threaded
from hilum.reading.screening import ScreenedFilm
from hilum.training.processes import once


@dataclass(frozen=True)
class Prepared:
    """For each row: its film and its two masks as bytes, and its boxes from 0 to 1, filled up with zeros."""

    rows: Sequence[Row]
    films: np.ndarray
    masks: np.ndarray
    boxes: np.ndarray


def fingerprint(rows: Sequence[Row], *settings: object) -> str:
    """Changes when a setting does, or a row's boxes or one of its files."""
    digest = hashlib.sha256(repr(settings).encode())
    for row in rows:
        files = [path and _version(path) for path in (row.path, row.lung_mask, row.opacity_mask)]
        digest.update(repr((row.file, row.label("boxes"), files)).encode())
    return digest.hexdigest()[:16]


def _version(path: Path) -> tuple[str, int, int]:
    return (path.name, (status := path.stat()).st_size, status.st_mtime_ns) if path.exists() else ("", 0, 0)


def prepare(
    rows: Sequence[Row], settings: Input, guide: Model | None, folder: Path, progress: Progress
) -> Prepared:
    """The prepared rows, from `folder` if they are there. Every file that cannot be read is named."""
    makers = importlib.metadata.version("hilum"), settings.needs_lungs and guide and guide.name
    path = folder / f"{fingerprint(rows, settings, makers, [row.path.absolute() for row in rows])}.npy"

    def write() -> None:
        if not path.exists():
            with replacing(path) as draft:
                _write(draft, rows, settings, guide, progress)

    once(write)
    stored = np.load(path, mmap_mode="r")
    return Prepared(rows, stored["film"], stored["masks"], stored["boxes"])


def _write(path: Path, rows: Sequence[Row], settings: Input, guide: Model | None, progress: Progress) -> None:
    size, most = settings.size, max(len(row.boxes or ()) for row in rows) or 1
    layout = [
        ("film", "u1", (sum(settings.channels), size, size)),
        ("masks", "u1", (2, size // 2, size // 2)),
        ("boxes", "f4", (most, 4)),
    ]
    stored = np.lib.format.open_memmap(path, "w+", np.dtype(layout), (len(rows),))

    def fill(index: int) -> str | None:
        try:
            _fill(stored[index], rows[index], settings, guide)
        except HilumError as error:
            return f"row {rows[index].line}, {rows[index].file}: {error}"
        return None

    problems = []
    for done, problem in enumerate(threaded(fill, range(len(rows))), 1):
        problems += [problem] if problem else []
        progress("Preparing films", done, len(rows))
    if problems:
        listed = "\n  ".join(problems[:20])
        raise HilumError(f"{rows[0].manifest}: {len(problems)} film(s) cannot be used:\n  {listed}")
    stored.flush()


def _fill(record: np.void, row: Row, settings: Input, guide: Model | None) -> None:
    pixels = load(row.path).pixels
    frame = frame_of(pixels)
    record["film"] = np.rint(ScreenedFilm(pixels, frame).input(settings, guide) * 255)
    for channel, path in enumerate((row.lung_mask, row.opacity_mask)):
        if path:
            try:
                mask = load_mask(path)
            except HilumError as error:
                raise HilumError(f"its mask {path.name}: {error}") from error
            record["masks"][channel] = frame.take(mask * np.uint8(255), settings.size // 2)
    if row.boxes:
        corners = np.array([(box.x0, box.y0, box.x1, box.y1) for box in row.boxes])
        if (corners[:, :2] >= (frame.width, frame.height)).any():
            raise HilumError(f"a box lies outside the film, which is {frame.width} by {frame.height} pixels")
        record["boxes"][: len(corners)] = frame.take_boxes(corners).clip(0, 1)
