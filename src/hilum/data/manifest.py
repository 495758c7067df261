"""The manifest: a CSV with a row for each film, in which any label may be missing."""

import gc
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, TypeAlias

from hilum.data.columns import (
    COLUMNS,
    HEADER_COLUMNS,
    column_named,
    is_unknown,
    meaning_of,
    names_file,
    normalise,
    presence,
)
from hilum.data.frame import frame_of, table_of_frame
from hilum.data.paths import footer_length
from hilum.data.row import Row, positions_of
from hilum.data.table import Problem, Table, TableError, plain_name, read_table, write_table
from hilum.errors import HilumError
from hilum.vocabulary import FINDINGS, PNEUMONIA

if TYPE_CHECKING:
    from pandas import DataFrame

ManifestSource: TypeAlias = "str | Path | Manifest | DataFrame"
"""What serves wherever a manifest does."""

_NOT_FINDINGS = {*COLUMNS, *HEADER_COLUMNS, "fold", "rating", "study", "series"}
_ZERO_OR_ONE = {"0", "1", "0.0", "1.0"}


@dataclass(frozen=True)
class Manifest:
    """The `rows` of the manifest at `path`; it has a length and can be iterated."""

    path: Path
    columns: tuple[str, ...]
    rows: Sequence[Row] = field(repr=False)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def select(self, split: str | None) -> "Manifest":
        """The rows of a split, or all of them for None. A split without rows is an error."""
        if split is None:
            return self
        name = normalise("split", split)
        rows = [row for row in self.rows if row.split == name]
        if not rows:
            present = ", ".join(self.splits) or "none; hilum data split makes them"
            raise HilumError(f"{self.path} has no film in split {split!r}. Its splits: {present}")
        return replace(self, rows=rows)

    def require(self, columns: Iterable[str]) -> None:
        """Refuse the name of a column that is not there."""
        present = positions_of(self.columns)
        if absent := [column for column in columns if column.lower() not in present]:
            raise HilumError(f"{self.path} has no column {absent[0]!r}. It has: {', '.join(self.columns)}")

    @property
    def splits(self) -> list[str]:
        """The names of the splits that have rows."""
        return sorted({split for row in self.rows if (split := row.split)})

    @cached_property
    def findings(self) -> list[str]:
        """The names of the findings that any row labels, as `Row.finding` takes them.

        They are the built-in findings, a user's own with boxes or a mask, and other columns of 0 and 1.
        """
        positions = positions_of(self.columns)
        boxed = {box.type for row in self.rows for box in row.finding_boxes}
        names = [PNEUMONIA] * any(row.class_label(PNEUMONIA) for row in self.rows)
        for place, name in enumerate(map(meaning_of, self.columns)):
            if name in _NOT_FINDINGS or positions.get(name) != place or positions.get("patient") == place:
                continue
            cells = {cell for cell in {row.values[place] for row in self.rows} if not is_unknown(cell)}
            named = name in FINDINGS or name in boxed or f"{name}_mask" in positions
            if cells and (are_findings(cells) if named else cells <= _ZERO_OR_ONE):
                names.append(name)
        return names + sorted(boxed - {*names})

    def files(self) -> Iterator[Path]:
        """Its own path, and then every film and mask that it names."""
        yield self.path
        for row in self.rows:
            yield from (row.path, *row.masks.values())

    def to_frame(self) -> "DataFrame":
        """The rows as a pandas DataFrame, with whole paths, and numbers in the findings and the scales."""
        return frame_of(self.columns, self.rows, self.findings)


def are_findings(cells: Iterable[str]) -> bool:
    """Whether all these cells say present, absent or unknown."""
    try:
        for cell in cells:
            presence(cell)
    except ValueError:
        return False
    return True


def read_manifest(path: ManifestSource) -> Manifest:
    """Read and check a manifest. A `TableError` names the row and column of every problem.

    A pandas DataFrame serves too, its paths being relative to the working directory. So does a `Manifest`.
    """
    if isinstance(path, Manifest):
        return path
    collecting = gc.isenabled()
    gc.disable()  # it would search millions of rows again and again for cycles that are not there
    try:
        is_path = isinstance(path, str | os.PathLike)
        return _checked(read_table(Path(path), ["file"]) if is_path else table_of_frame(path, ["file"]))
    finally:
        if collecting:
            gc.enable()


def _checked(table: Table) -> Manifest:
    columns = tuple(map(column_named, table.columns))
    problems = list(table.problems)
    positions = positions_of(columns)
    meanings = {index: column for column, index in positions.items() if column in COLUMNS}
    cells = [
        _normalise_column(
            column, meanings.get(index), [row[index] for row in table.rows], table.numbers, problems
        )
        for index, column in enumerate(columns)
    ]
    files = cells[positions["file"]]
    problems += [
        Problem(table.numbers[-back], "file", f"{files[-back][:60]!r} names no film; delete a footer's row")
        for back in range(1, footer_length(table.path.parent, files) + 1)
    ]
    if problems:
        raise TableError(table.path, problems)
    rows = [
        Row(columns, values, table.path, number, positions)
        for number, values in zip(table.numbers, zip(*cells, strict=True), strict=True)
    ]
    return Manifest(table.path, columns, rows)


def _normalise_column(
    column: str, meaning: str | None, cells: list[str], numbers: list[int], problems: list[Problem]
) -> list[str]:
    if meaning is None:
        return cells
    respelled, reasons = {}, {}
    for cell in dict.fromkeys(cells):
        try:
            if (spelling := normalise(meaning, cell)) != cell:
                respelled[cell] = spelling
        except ValueError as error:
            reasons[cell] = str(error)
    if reasons:
        problems += [
            Problem(n, column, reasons[c]) for n, c in zip(numbers, cells, strict=True) if c in reasons
        ]
    return list(map(respelled.get, cells, cells)) if respelled else cells


def write_manifest(path: str | Path, rows: Iterable[Row], *, order: Iterable[str] = ()) -> None:
    """Write rows, from any manifests, with all their columns and with paths that hold from `path`.

    Relative paths stay relative, and absolute ones become so if they lie under the manifest's folder.
    The columns in `order` come first.
    """
    path, rows = Path(path), list(rows)
    columns: dict[str, str] = {}
    for header in dict.fromkeys(row.columns for row in rows) or [("file",)]:
        for key, column in zip(_keys(header), header, strict=True):
            columns.setdefault(key, column)
    columns = {key: columns[key] for key in order if key in columns} | columns
    paths = [
        (index, key)
        for index, key in enumerate(columns)
        if key == "file" or meaning_of(key).endswith("_mask")
    ]
    prefix = cache(partial(_prefix, path.parent.resolve()))

    @cache
    def places(header: tuple[str, ...]) -> list[int | None]:
        """Of two spellings in one row, the later was set by hilum, and wins."""
        own = {key: place for place, key in enumerate(_keys(header))}
        return [own.get(key) for key in columns]

    def cells(row: Row) -> list[str]:
        written = ["" if place is None else row.values[place] for place in places(row.columns)]
        for index, column in paths:
            if names_file(column, written[index]):
                folder, slash, name = written[index].replace("\\", "/").rpartition("/")
                written[index] = prefix(row.manifest, folder + slash) + name
        return written

    write_table(path, list(columns.values()), map(cells, rows))


def _keys(header: tuple[str, ...]) -> list[str]:
    """The same for the columns of several manifests that are written as one, such as `Oedema` and `edema`."""
    positions = positions_of(header)
    return [
        name if name in FINDINGS and positions.get(name) == place else plain_name(header[place])
        for place, name in enumerate(map(meaning_of, header))
    ]


def _prefix(home: Path, manifest: Path, folder: str) -> str:
    """The way from `home` to a folder that `manifest` names. A link inside `home` is kept as a link."""
    target = manifest.parent.resolve() / folder
    if ".." in target.parts or not target.is_relative_to(home):
        target = target.resolve()
    if not target.is_relative_to(home) and (PureWindowsPath(folder).anchor or target.drive != home.drive):
        return folder if PureWindowsPath(folder).anchor else f"{target.as_posix()}/"
    return "" if target == home else f"{Path(os.path.relpath(target, home)).as_posix()}/"
