"""Putting an entry's labels on the film that is really there, which may be a resized copy."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from hilum.data.box import Box
from hilum.data.columns import LOOKALIKES
from hilum.data.formats.labels import FRACTIONS, LabelledFilm
from hilum.data.formats.outline import draw_mask
from hilum.data.formats.records import records
from hilum.data.header import header_cells, summarise_header
from hilum.data.locate import bare_name
from hilum.data.row import Row
from hilum.data.table import has_columns
from hilum.errors import HilumError
from hilum.film import FilmError, film_size
from hilum.film.formats.samples import ORIENTATION, upright, upright_size

_KAGGLE_SIZES = ("image_id", "dim1", "dim0")
_OVERHANG = 1.1


@dataclass(frozen=True)
class Placed:
    """A film's row, or why it has none; whether its boxes were `scaled`, or lie `outside` it.

    It is `turned` if the labels give its width as its height, so that it is unclear how the boxes lie.
    """

    path: Path
    row: Row | None
    reason: str = ""
    scaled: bool = False
    outside: bool = False
    turned: bool = False


@dataclass(frozen=True)
class Placer:
    """Makes rows, with the `header_columns` that their labels lack. `save_mask` gives a new mask's path.

    `drawn_on` says whether boxes were drawn on a picture as it is `stored`, or turned `upright` by its EXIF.
    """

    header_columns: Collection[str]
    drawn_on: str | None
    save_mask: Callable[[np.ndarray], Path]

    def place(self, entry: LabelledFilm, path: Path, *, measure: bool) -> Placed:
        """The row for an entry. With `measure`, its boxes are fitted to the film and its masks drawn."""
        cells = {column: cell for column, cell in entry.cells.items() if cell is not None}
        if told := header_cells(path, self.header_columns):
            spelling = {column.lower(): column for column in cells}
            told = {spelling.get(column, column): cell for column, cell in told.items()}
            cells |= {column: cell for column, cell in told.items() if cells.get(column, "") == ""}
        if entry.study:
            cells.setdefault("patient", entry.study)
        boxes = {"boxes": entry.boxes, "finding_boxes": entry.finding_boxes or None}
        drawn = bool(entry.boxes or entry.finding_boxes or entry.masks)
        scale, outside = (1.0, 1.0), False
        if measure and (drawn or entry.size not in (None, FRACTIONS)):
            try:
                size = summarise_header(path).size or film_size(path)
            except FilmError as error:
                return Placed(path, None, str(error))
            orientation = _orientation(path) if self.drawn_on == "stored" else None
            size, given = upright_size(*size, orientation), entry.size
            if given and given != FRACTIONS and _is_turned(given, size, path):
                if drawn and self.drawn_on is None:
                    return Placed(path, None, turned=True)
                given = given[1], given[0]
            scale = (size[0] / given[0], size[1] / given[1]) if given else scale
            masks = {
                column: upright(draw_mask(each, size, scale), orientation)
                for column, each in entry.masks.items()
            }
            aspect = {} if orientation else _aspect(given, scale)
            cells = aspect | {column: self.save_mask(mask) for column, mask in masks.items()} | cells
            boxes = {column: some and [_scaled(box, scale) for box in some] for column, some in boxes.items()}
            outside = any(
                box.x1 > _OVERHANG * size[0] or box.y1 > _OVERHANG * size[1]
                for some in boxes.values()
                for box in some or ()
            )
            boxes = {
                column: some and [_upright(box, size, orientation) for box in some]
                for column, some in boxes.items()
            }
        cells |= {column: some for column, some in boxes.items() if some is not None}
        scaled = drawn and entry.size != FRACTIONS and scale != (1, 1)
        return Placed(path, Row.of(path, **cells), scaled=scaled, outside=outside)


def _orientation(path: Path) -> int | None:
    with (
        suppress(Exception),
        Image.open(path) as image,
    ):  # DICOM, and whatever else Pillow cannot open, has none
        return image.getexif().get(ORIENTATION)
    return None


def _is_turned(given: tuple[float, float], size: tuple[int, int], path: Path) -> bool:
    """Whether the labels swap the width and the height. A resized copy needs EXIF to bear that out."""
    shape = size[0] / size[1]
    if given != size and given[::-1] == size:
        return True
    crosswise = abs(given[1] / given[0] / shape - 1) < 0.01 < abs(given[0] / given[1] / shape - 1)
    return crosswise and upright_size(*size, _orientation(path)) != size


def _upright(box: Box, size: tuple[int, int], orientation: int | None) -> Box:
    """A box of the stored picture, of this size, in the upright one."""
    if orientation is None:
        return box
    # Turning a picture of two by two numbered pixels shows which way each axis goes.
    (corner, beside), (below, _) = upright(np.array([[0, 1], [2, 3]], np.uint8), orientation).tolist()

    def span(step: int) -> tuple[float, float]:
        low, high, length = (box.x0, box.x1, size[0]) if abs(step) == 1 else (box.y0, box.y1, size[1])
        return (low, high) if step > 0 else (length - high, length - low)

    (x0, x1), (y0, y1) = span(beside - corner), span(below - corner)
    return Box(x0, y0, x1, y1, *box[4:])


def _scaled(box: Box, scale: tuple[float, float]) -> Box:
    across, down = scale
    return Box(box.x0 * across, box.y0 * down, box.x1 * across, box.y1 * down, *box[4:])


def _aspect(original: tuple[float, float] | None, scale: tuple[float, float]) -> dict[str, object]:
    if original is None or original == FRACTIONS or abs(scale[0] / scale[1] - 1) < 0.01:
        return {}
    return {"aspect": round(original[0] / original[1], 3)}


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
