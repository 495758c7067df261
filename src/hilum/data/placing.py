"""Putting an entry's labels on the film that is really there, which may be a resized copy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import numpy as np

from hilum.data.box import Box
from hilum.data.columns import LOOKALIKES
from hilum.data.formats.labels import FRACTIONS, Entry
from hilum.data.formats.outline import Outline, draw_mask
from hilum.data.formats.records import records
from hilum.data.header import header_cells, summarise_header
from hilum.data.lesions import renamed
from hilum.data.locate import bare_name
from hilum.data.row import Row
from hilum.data.table import has_columns
from hilum.errors import HilumError
from hilum.film import FilmError, film_size, save_mask

_KAGGLE_SIZES = ("image_id", "dim1", "dim0")
_OVERHANG = 1.1


@dataclass(frozen=True)
class Placed:
    """A film's row, or why it has none; whether its boxes were `scaled`, or lie `outside` it."""

    path: Path
    row: Row | None
    reason: str = ""
    scaled: bool = False
    outside: bool = False


def place(entry: Entry, path: Path, names: Mapping[str, str], masks: Path, *, measure: bool) -> Placed:
    """The row for an entry. With `measure`, its boxes are fitted to the film and its masks drawn."""
    cells = {column: cell for column, cell in entry.cells.items() if cell is not None}
    cells |= {column: cell for column, cell in header_cells(path).items() if not cells.get(column)}
    if entry.study:
        cells.setdefault("patient", entry.study)
    scale, size = (1.0, 1.0), None
    if measure and (entry.boxes or entry.lung_outlines or entry.size not in (None, FRACTIONS)):
        try:
            size = summarise_header(path).size or film_size(path)
        except FilmError as error:
            return Placed(path, None, str(error))
        scale = (size[0] / entry.size[0], size[1] / entry.size[1]) if entry.size else scale
        cells = _aspect(entry.size, scale) | _draw_masks(entry, size, scale, masks) | cells
    boxes = entry.boxes and [_scaled(renamed(box, names), scale) for box in entry.boxes]
    outside = size is not None and any(
        box.x1 > _OVERHANG * size[0] or box.y1 > _OVERHANG * size[1] for box in boxes or ()
    )
    if boxes is not None:
        cells["boxes"] = boxes
    scaled = bool(boxes) and entry.size != FRACTIONS and scale != (1, 1)
    return Placed(path, Row.of(path, **cells), scaled=scaled, outside=outside)


def _scaled(box: Box, scale: tuple[float, float]) -> Box:
    across, down = scale
    return Box(box.x0 * across, box.y0 * down, box.x1 * across, box.y1 * down, *box[4:])


def _aspect(original: tuple[float, float] | None, scale: tuple[float, float]) -> dict[str, object]:
    if original is None or original == FRACTIONS or abs(scale[0] / scale[1] - 1) < 0.01:
        return {}
    return {"aspect": round(original[0] / original[1], 3)}


def _draw_masks(
    entry: Entry, size: tuple[int, int], scale: tuple[float, float], folder: Path
) -> dict[str, object]:
    """A film has an opacity mask only if all its lesions are outlined. Masks are named by their content."""
    lesions = [entry.lesion_outlines[box] for box in entry.boxes or () if box in entry.lesion_outlines]
    drawn: dict[str, Sequence[Outline]] = {
        "lung_mask": entry.lung_outlines,
        "opacity_mask": lesions if len(lesions) == len(entry.boxes or ()) else [],
    }
    cells: dict[str, object] = {}
    for column, outlines in drawn.items():
        if outlines:
            mask = draw_mask(outlines, size, scale)
            digest = sha256(repr(size).encode() + np.packbits(mask).tobytes()).hexdigest()
            cells[column] = path = folder / f"{digest[:20]}.png"
            save_mask(path, mask)
    return cells


def kaggle_sizes(*folders: Path) -> Path | None:
    """The table of original sizes that comes with Kaggle's resized copies, if one of the folders has it."""
    tables = (path for folder in folders for path in sorted(folder.glob("*meta*.csv"), reverse=True))
    return next((path for path in tables if has_columns(path, _KAGGLE_SIZES)), None)


def read_sizes(path: Path) -> dict[str, tuple[float, float]]:
    """Each film's original width and height, by `bare_name`. `dim0` is a height and `dim1` a width."""
    for name in ("file", *LOOKALIKES["file"], "id"):
        for width, height in (("width", "height"), ("dim1", "dim0"), ("columns", "rows")):
            if has_columns(path, [name, width, height]):
                rows = records(path, [name, width, height])
                return {bare_name(row.name(name)): size for row in rows if (size := row.size(width, height))}
    raise HilumError(f"{path} needs the columns file, width and height, or image_id, dim0 and dim1")
