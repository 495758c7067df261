"""Manifests as pandas DataFrames. pandas is optional, and is imported only to make one."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hilum.data.box import Box, format_boxes
from hilum.data.columns import meaning_of
from hilum.data.row import Row, positions_of
from hilum.data.table import Table, name_columns
from hilum.errors import HilumError

if TYPE_CHECKING:
    from pandas import DataFrame

FRAME = Path("DataFrame")
"""Stands for the file of a table that has none. Its folder is the working directory."""

_NUMBERS = ("frontal", "extent", "brixia", "brixia_second", "age", "day", "aspect", "ctr")


def table_of_frame(frame: Any, required: Collection[str] = ()) -> Table:
    """The table that a DataFrame would be saved as. Its rows are numbered by their position, from 0."""
    if not (hasattr(frame, "columns") and hasattr(frame, "isna")):
        raise HilumError(
            f"a manifest is the path of a CSV or a pandas DataFrame, not a {type(frame).__name__}"
        )
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(level=named)
    header = tuple(str(name).strip() for name in frame.columns)
    if absent := [name for name in required if name not in map(str.lower, header)]:
        raise HilumError(f"the DataFrame has no column {absent[0]!r}. It has: {', '.join(header)}")
    columns = [
        [
            "" if missing else _cell(value)
            for value, missing in zip(column.tolist(), column.isna().tolist(), strict=True)
        ]
        for _, column in frame.items()
    ]
    rows = list(zip(*columns, strict=True))
    return name_columns(Table(FRAME, ",", header, rows, list(range(len(rows))), []), 0)


def _cell(value: Any) -> str:
    value = _plain(value)
    if isinstance(value, list):
        is_boxes = all(isinstance(item, Box) for item in value)
        return format_boxes(value) if is_boxes else json.dumps(value, default=str)
    # One missing value turns a column of whole numbers into floats. Beyond 2**53 they have lost digits.
    if isinstance(value, float) and value.is_integer():
        return str(int(value)) if abs(value) < 2**53 else f"{value:E}"
    return str(int(value) if isinstance(value, bool) else value).strip()


def _plain(value: Any) -> Any:
    """With lists for tuples and arrays, and Python's numbers for NumPy's."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    return list(map(_plain, value)) if type(value) in (list, tuple) else value


def frame_of(columns: tuple[str, ...], rows: Sequence[Row], findings: Collection[str]) -> "DataFrame":
    try:
        import pandas as pd
    except ImportError as error:
        raise HilumError("a DataFrame needs pandas: pip install pandas") from error

    def cells(row: Row) -> dict[str, object]:
        paths = {column: str(path.absolute()) for column, path in ({"file": row.path} | row.masks).items()}
        return {column: cell or None for column, cell in (row.cells | paths).items()}

    frame = pd.DataFrame(list(map(cells, rows)), columns=list(columns))
    for place, column in enumerate(columns):
        if (name := meaning_of(column)) in findings and positions_of(columns).get(name) == place:
            frame[column] = pd.array([row.finding(name) for row in rows], "boolean").astype("Int64")
        elif column in _NUMBERS:
            frame[column] = pd.array([row.number(column) for row in rows], "float64")
    return frame
