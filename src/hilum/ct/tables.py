"""Tables of CTs, and of CTs paired with films. Paths in them are relative to the table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hilum.ct.scan import Pair, Scan
from hilum.data.columns import PATH_COLUMNS, column_named, is_unknown, normalise, parse_number
from hilum.data.paths import on_disk
from hilum.data.row import positions_of
from hilum.data.table import Problem, TableError, read_table
from hilum.errors import HilumError

_PATHS = ("ct", "mask", "lungs", "film")
_OWN = (*_PATHS, "series", "hours_apart")
_OF_A_SCAN = ("ct", "mask", "lungs", "series", "patient")


def read_scans(
    path: Path | str, mask_labels: Sequence[int] = (), lung_labels: Sequence[int] = ()
) -> list[Scan]:
    """A table with the column `ct`, and perhaps `mask`, `lungs`, `series`, `patient` and labels."""
    rows = _rows(Path(path), ["ct"])
    if mistaken := [column for column in PATH_COLUMNS if column in rows[0]]:
        raise HilumError(f"{path}: {mistaken[0]} is a column for films; a CT's are ct, mask and lungs")
    return [_scan(cells, mask_labels, lung_labels) for cells in rows]


def read_pairs(
    path: Path | str, mask_labels: Sequence[int] = (), lung_labels: Sequence[int] = ()
) -> list[Pair]:
    """A table of scans that each have a `mask` and a `film`, and perhaps `hours_apart`."""
    return [
        Pair(_scan(cells, mask_labels, lung_labels), cells["film"], cells.get("hours_apart"))
        for cells in _rows(Path(path), ["ct", "film", "mask"])
    ]


def _scan(cells: dict[str, Any], mask_labels: Sequence[int], lung_labels: Sequence[int]) -> Scan:
    known = {column: cell for column, cell in cells.items() if cell not in (None, "")}
    return Scan(
        **{column: known[column] for column in _OF_A_SCAN if column in known},
        mask_labels=mask_labels if "mask" in known else (),
        lung_labels=lung_labels if "lungs" in known else (),
        cells={column: cell for column, cell in known.items() if column not in (*_OWN, "file", "patient")},
    )


def _rows(path: Path, required: list[str]) -> list[dict[str, Any]]:
    """Each row's values by column. All of the table's problems are raised at once."""
    table = read_table(path, required)
    columns, rows, problems = _columns(table.columns), [], [*table.problems]
    for number, cells in zip(table.numbers, table.rows, strict=True):
        values = {}
        for column, cell in zip(columns, cells, strict=True):
            try:
                values[column] = _value(column, cell, path.parent, column in required)
            except ValueError as error:
                problems.append(Problem(number, column, str(error)))
        rows.append(values)
    if problems:
        raise TableError(path, problems)
    if not rows:
        raise HilumError(f"{path} has no rows under its header")
    return rows


def _columns(header: tuple[str, ...]) -> list[str]:
    """In hilum's spelling. As in a manifest, a `patient_id` or the like serves as `patient`."""
    plain = ["_".join(name.lower().replace("-", " ").split()) for name in header]
    columns = [word if word in _OWN else column_named(name) for word, name in zip(plain, header, strict=True)]
    if (patient := positions_of(header).get("patient")) is not None:
        columns[patient] = "patient"
    return columns


def _value(column: str, cell: str, folder: Path, required: bool) -> object:
    if column not in (*_OWN, *PATH_COLUMNS):
        return normalise(column, cell)
    if is_unknown(cell):
        if required:
            raise ValueError("is empty")
        return None
    if column in ("series", "hours_apart"):
        number = parse_number(cell)
        if column == "series" and not number.is_integer():
            raise ValueError(f"{cell} is not a whole number")
        return int(number) if column == "series" else abs(number)
    path = on_disk(folder, cell)
    if column in _PATHS and not path.exists():
        raise ValueError(f"{path.as_posix()!r} does not exist")
    return path
