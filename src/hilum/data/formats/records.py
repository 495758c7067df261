"""Reading a table of labels cell by cell, and naming all its problems at once."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hilum.data.box import Box
from hilum.data.columns import is_unknown, normalise, parse_number
from hilum.data.table import Problem, Table, TableError, read_table

_THOUSANDS_POINT = re.compile(r"[1-9]\.\d{3}")


@dataclass(frozen=True, slots=True)
class Record:
    """A row, by lower-case column. A bad cell is noted in `problems` and reads as a blank."""

    line: int
    cells: dict[str, str]
    problems: list[Problem]
    decimal_comma: bool

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def refuse(self, column: str, reason: str) -> None:
        self.problems.append(Problem(self.line, column, reason))

    def name(self, column: str) -> str:
        """The cell that names a film."""
        return self.label(column, "file")

    def label(self, column: str, meaning: str) -> str:
        """A cell, checked and spelled as the manifest's column `meaning`."""
        try:
            return normalise(meaning, self[column])
        except ValueError as error:
            self.refuse(column, str(error))
            return ""

    def number(self, column: str) -> float:
        """A number of pixels. Where the decimal mark is a comma, `1.100` may be eleven hundred."""
        cell = self[column]
        if self.decimal_comma and _THOUSANDS_POINT.fullmatch(cell):
            self.refuse(
                column, f"{cell!r} is ambiguous: write {cell.replace('.', '')} or {cell.replace('.', ',')}"
            )
        try:
            return parse_number(cell, thousands_possible=not self.decimal_comma)
        except ValueError as error:
            self.refuse(column, str(error))
            return math.nan

    def size(self, width: str = "width", height: str = "height") -> tuple[float, float] | None:
        """A film's size, if the row gives one."""
        if is_unknown(self[width]) and is_unknown(self[height]):
            return None
        size = self.number(width), self.number(height)
        if min(size) <= 0:
            self.refuse(width, "a film's width and height are above 0")
        return size

    def box(self, columns: Sequence[str], kind: str, *, sized: bool = False) -> Box | None:
        """The box in four columns, the last two being its size if `sized`; None if all are blank."""
        if all(is_unknown(self[column]) for column in columns):
            return None
        x0, y0, x1, y1 = map(self.number, columns)
        box = Box(x0, y0, x0 + x1, y0 + y1, kind) if sized else Box(x0, y0, x1, y1, kind)
        if box.x1 <= x0 or box.y1 <= y0:
            self.refuse(columns[2] if box.x1 <= x0 else columns[3], "the box has no area")
        return box


def records(path: Path, required: Collection[str]) -> Iterator[Record]:
    """The rows of a table; after the last, a `TableError` if any cell was refused."""
    return records_of(read_table(path, required))


def records_of(table: Table) -> Iterator[Record]:
    problems = list(table.problems)
    keys = [column.lower() for column in table.columns]
    for number, cells in zip(table.numbers, table.rows, strict=True):
        yield Record(number, dict(zip(keys, cells, strict=True)), problems, table.separator == ";")
    if problems:
        raise TableError(table.path, problems)
