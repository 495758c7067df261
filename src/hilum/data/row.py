"""A row of a manifest: one film and what is known of it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from hilum.data.box import Box, format_boxes, parse_boxes
from hilum.data.columns import (
    COLUMNS,
    INITIALS,
    is_unknown,
    is_yes,
    lookalike,
    meaning_of,
    names_file,
    normalise,
    parse_number,
    pneumonia_of,
    presence,
)
from hilum.data.paths import on_disk
from hilum.data.table import Problem, TableError
from hilum.errors import HilumError
from hilum.vocabulary import PNEUMONIA, mask_column

_HERE = Path("films.csv")


@lru_cache(maxsize=256)
def positions_of(columns: tuple[str, ...]) -> dict[str, int]:
    """Each column's place, also under the name of the finding or the mask that it means.

    A `patient_id` or the like serves as `patient`, lest a leak go unseen.
    """
    index = {column.lower(): place for place, column in enumerate(columns)}
    meanings = {meaning_of(column): place for column, place in reversed(index.items())}
    aliases = {
        name: place for name, place in meanings.items() if name not in COLUMNS or name.endswith("_mask")
    }
    if alike := lookalike("patient", index):
        aliases["patient"] = index[alike]
    return aliases | index


@lru_cache(maxsize=4096)
def _boxes_by_finding(cell: str) -> dict[str, tuple[Box, ...]]:
    boxes = [box._replace(type=meaning_of(box.type)) for box in parse_boxes(cell)]
    return {name: tuple(box for box in boxes if box.type == name) for name in {box.type for box in boxes}}


@dataclass(slots=True, unsafe_hash=True)
class Row:
    """A film and its labels. Treat it as frozen: `updated` gives a changed copy.

    Paths in its cells are relative to the folder of `manifest`, where it is row `line`.
    """

    columns: tuple[str, ...]
    values: tuple[str, ...]
    manifest: Path = field(compare=False)
    line: int = field(compare=False)
    positions: dict[str, int] = field(compare=False, repr=False)

    @classmethod
    def of(cls, file: str | Path, /, **cells: object) -> "Row":
        """A new row, whose paths are relative to the working directory. See `updated` for the cells."""
        return cls((), (), _HERE, 0, {}).updated(file=file, **cells)

    def updated(self, /, **cells: object) -> "Row":
        """A copy with these cells set: text, a number, a `Path`, `Box`es for `boxes`, or None for unknown."""
        columns = self.columns + tuple([column for column in cells if column.lower() not in self.positions])
        index = positions_of(columns)
        values = [*self.values, *[""] * (len(columns) - len(self.values))]
        for column, value in cells.items():
            key = column.lower()
            try:
                values[index[key]] = normalise(key, value if type(value) is str else self._cell(value))
            except ValueError as error:
                raise HilumError(f"{cells.get('file') or self.file}, column {column}: {error}") from error
        return Row(columns, tuple(values), self.manifest, self.line, index)

    def _cell(self, value: object) -> str:
        if isinstance(value, Path):
            return str(value if len(self.manifest.parts) == 1 else value.absolute())
        if isinstance(value, (list, tuple)):
            return format_boxes(value)
        return "" if value is None else str(value)

    @property
    def cells(self) -> dict[str, str]:
        """Every cell by its column, the user's own columns included."""
        return dict(zip(self.columns, self.values, strict=True))

    def label(self, column: str) -> str | None:
        """The cell in any column, or None if it is empty or the manifest has no such column."""
        index = self.positions.get(column.lower())
        return None if index is None else self.values[index] or None

    def class_label(self, column: str, classes: Collection[str] = ()) -> str | None:
        """The class that a film is trained and scored as: `Yes` is `yes`, `1.0` is `1`, and `NA` is None.

        A cell that is one of a head's `classes` stays as it is, and `Y` is `yes` if only that is one.
        Without a label for `pneumonia`, a film's `grade` says whether it has it.
        """
        if column == "pneumonia":
            return pneumonia_of(self.label(column), self.label("grade"))
        cell = (self.label(column) or "").casefold()
        if cell in classes:
            return cell
        if INITIALS.get(cell) in classes:
            return INITIALS[cell]
        return None if is_unknown(cell) else cell.removesuffix(".0")

    def number(self, column: str) -> float | None:
        """The number in any column, or None if it is unknown."""
        cell = self.label(column) or ""
        try:
            return None if is_unknown(cell) else parse_number(cell)
        except ValueError as error:
            raise TableError(self.manifest, [Problem(self.line, column, str(error))]) from error

    def path_in(self, column: str) -> Path | None:
        """The file that any column names, or None if the cell is empty."""
        return self._locate(cell) if (cell := self.label(column)) else None

    @property
    def file(self) -> str:
        """The film's path as the manifest writes it."""
        return self.values[self.positions["file"]]

    @property
    def path(self) -> Path:
        return self._locate(self.file)

    @property
    def patient(self) -> str | None:
        return self.label("patient")

    @property
    def source(self) -> str | None:
        return self.label("source")

    @property
    def split(self) -> str | None:
        return self.label("split")

    @property
    def boxes(self) -> tuple[Box, ...] | None:
        """Empty if the film is known to have no lesion; None if nobody has looked."""
        cell = self.label("boxes")
        return None if cell is None else parse_boxes(cell)

    @property
    def finding_boxes(self) -> tuple[Box, ...]:
        """The boxes of findings other than pneumonia, each with its finding's name as its type."""
        cell = self.label("finding_boxes")
        return tuple(box._replace(type=meaning_of(box.type)) for box in parse_boxes(cell)) if cell else ()

    def finding(self, name: str) -> bool | None:
        """Whether the film has a finding, or None if its column does not say.

        The column may have any spelling or synonym of the name, such as `Pleural Effusion` for `effusion`.
        """
        if name == PNEUMONIA:
            return presence(self.class_label(name) or "")
        if (place := self.positions.get(name)) is None and (
            place := self.positions.get(meaning_of(name))
        ) is None:
            return None
        try:
            return presence(self.values[place])
        except ValueError as error:
            raise TableError(self.manifest, [Problem(self.line, self.columns[place], str(error))]) from error

    def boxes_of(self, finding: str) -> tuple[Box, ...] | None:
        """A finding's boxes: empty if the film is known to lack the finding, None if it is not located."""
        if finding == PNEUMONIA:
            return self.boxes
        if (cell := self.label("finding_boxes")) and (
            boxes := _boxes_by_finding(cell).get(meaning_of(finding))
        ):
            return boxes
        return () if self.finding(finding) is False else None

    def mask(self, name: str) -> Path | None:
        """The file of an organ's or a finding's mask, by the mask's name, such as `heart` or `opacity`."""
        cell = self.label(meaning_of(mask_column(name)))
        return None if cell is None or is_unknown(cell) else self._locate(cell)

    @property
    def masks(self) -> dict[str, Path]:
        """The file of each mask that the row has, by its column."""
        cells = ((column, cell) for column, cell in self.cells.items() if cell and column != "file")
        return {column: self._locate(cell) for column, cell in cells if names_file(column, cell)}

    @property
    def lung_mask(self) -> Path | None:
        return self.path_in("lung_mask")

    @property
    def opacity_mask(self) -> Path | None:
        return self.path_in("opacity_mask")

    @property
    def mask_origin(self) -> str:
        """How the opacity mask was made, in lower case; `drawn` if the manifest does not say.

        hilum writes `projected`, `threshold`, `simulated`, `transferred`, `adjusted` and `drawn`.
        Any other word is the user's own.
        """
        return (self.label("mask_origin") or "drawn").casefold()

    @property
    def synthetic(self) -> bool:
        """Whether the film was rendered from a CT."""
        return is_yes(self.label("synthetic") or "")

    def _locate(self, cell: str) -> Path:
        return on_disk(self.manifest.parent, cell)
