"""Readings as a flat table with a row for each film: `readings.csv`, and a pandas DataFrame."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hilum.data import write_table
from hilum.errors import HilumError
from hilum.film.names import common_folder
from hilum.reading import wording
from hilum.reading.reading import READINGS, Reading, load_readings
from hilum.reading.run import Run
from hilum.vocabulary import mask_column

if TYPE_CHECKING:
    from pandas import DataFrame

_Cells = dict[str, Any]

_ALWAYS: tuple[tuple[str, ...], ...] = (
    ("film", "priority", "found", "source", "status", "reason", "looked_for"),
    ("decision", "probability", "threshold", "doubt"),
    *[()] * 4,
    ("corrections", "width", "height", "model", "lung_mask", "opacity_mask"),
)
"""The columns that every table has, in the groups of `_groups`."""


def write_csv(path: Path, run: Run) -> None:
    columns = _columns(map(_groups, run))
    write_table(path, columns, (_row(_groups(each)) | {"film": run.name_of(each)} for each in run))


def to_frame(readings: Iterable[Reading] | Reading | str | os.PathLike[str]) -> "DataFrame":
    """A pandas DataFrame with the columns of `readings.csv`, and a row for each reading.

    `readings` may also be a run, one reading, or the path of a `readings.jsonl` or of its folder.
    """
    try:
        import pandas as pd
    except ModuleNotFoundError as error:
        raise HilumError("to_frame needs pandas. Run: pip install pandas") from error

    grouped = [_groups(_checked(each)) for each in _readings_of(readings)]
    rows = list(map(_row, grouped))
    if isinstance(readings, Run):
        names = list(map(readings.name_of, readings))
    else:
        folder = common_folder(row["source"] for row in rows)
        names = [row["source"].removeprefix(folder) for row in rows]
    return pd.DataFrame(rows, columns=_columns(grouped)).assign(film=names)


def _readings_of(given: Iterable[Reading] | Reading | str | os.PathLike[str]) -> Iterable[Reading]:
    if not isinstance(given, str | os.PathLike):
        return [given] if isinstance(given, Reading) else given
    path = Path(given).expanduser()
    path = path / READINGS if path.is_dir() else path
    if not path.is_file():
        raise HilumError(f"{path}: no such file")
    return load_readings(path)


def _checked(reading: object) -> Reading:
    if not isinstance(reading, Reading):
        raise HilumError(f"to_frame takes readings, as hilum.read gives them, not {type(reading).__name__}")
    return reading


def _columns(rows: Iterable[list[_Cells]]) -> list[str]:
    """Group by group, so that their order does not depend on which film comes first."""
    seen = [dict.fromkeys(names) for names in _ALWAYS]
    for groups in rows:
        for columns, cells in zip(seen, groups, strict=True):
            columns |= dict.fromkeys(cells)
    return list(dict.fromkeys(column for columns in seen for column in columns))


def _row(groups: list[_Cells]) -> _Cells:
    return {column: cell for cells in groups for column, cell in cells.items()}


def _groups(reading: Reading) -> list[_Cells]:
    lead = reading.model_dump(include={"source", "status", "reason", "priority"})
    lead["found"] = wording.headline(reading) if reading.priority else None
    lead["looked_for"] = (
        ", ".join(wording.sought(map(reading.spec, reading.decided())))
        if reading.priority == "routine"
        else None
    )
    pneumonia = reading.pneumonia.model_dump(include={*_ALWAYS[1]}) if reading.pneumonia else {}
    last = reading.model_dump(include={"width", "height", "model"})
    last["corrections"] = "; ".join(reading.corrections or ()) or None
    last |= {mask_column(name): path for name, path in (reading.masks or {}).items()}
    return [
        lead,
        pneumonia,
        _classes(reading),
        _severity(reading),
        _numbers(reading),
        _findings(reading),
        last,
    ]


def _classes(reading: Reading) -> _Cells:
    cells: _Cells = {"appearance": reading.appearance} if "grade" in (reading.classes or {}) else {}
    for head, likeliest in wording.likeliest(reading).items():
        cells[f"class_{head}"] = likeliest
        cells |= {f"class_{head}_{name}": value for name, value in (reading.classes or {})[head].items()}
    return cells


def _severity(reading: Reading) -> _Cells:
    cells: _Cells = {} if reading.lesions is None else {"lesions": len(reading.lesions)}
    if severity := reading.severity:
        cells |= {"extent": severity.extent, "involved": severity.involved}
        for parts in (severity.lungs, severity.zones):
            cells |= {f"involved_{part}": share for part, share in (parts or {}).items()}
    return cells


def _numbers(reading: Reading) -> _Cells:
    measured = reading.measurements
    cells: _Cells = {"ctr": measured.ctr, "ctr_magnified": measured.ctr_magnified} if measured else {}
    return cells | {f"value_{name}": value for name, value in (reading.values or {}).items()}


def _findings(reading: Reading) -> _Cells:
    cells: _Cells = {}
    for name, finding in reading.findings.items():
        if finding.probability is not None or finding.decision:
            cells |= {f"{name}_probability": finding.probability, f"{name}_decision": finding.decision}
    return cells
