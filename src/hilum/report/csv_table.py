"""Readings as a flat table, a row for each film."""

from pathlib import Path

from hilum.data import write_table
from hilum.reading.reading import Reading
from hilum.reading.run import Run
from hilum.reading.wording import likeliest

_FIRST = ("source", "status", "reason", "decision", "probability", "threshold", "doubt")
_LAST = ("corrections", "width", "height", "model", "lung_mask", "opacity_mask")


def write_csv(path: Path, run: Run) -> None:
    found = dict.fromkeys(column for reading in run for column in _cells(reading))
    findings = [column for column in found if column not in _FIRST + _LAST]
    write_table(path, [*_FIRST, *findings, *_LAST], map(_cells, run))


def _cells(reading: Reading) -> dict[str, object]:
    cells = reading.model_dump(include={"source", "status", "reason", "width", "height", "model"})
    cells["corrections"] = "; ".join(reading.corrections or ())
    masks = reading.masks or {}
    cells |= {"lung_mask": masks.get("lungs"), "opacity_mask": masks.get("opacity")}
    if reading.pneumonia:
        cells |= reading.pneumonia.model_dump()
    for head, probabilities in (reading.classes or {}).items():
        cells[f"class_{head}"] = likeliest(reading)[head]
        cells |= {f"class_{head}_{name}": value for name, value in probabilities.items()}
    if reading.lesions is not None:
        cells["lesions"] = len(reading.lesions)
    if severity := reading.severity:
        cells |= {"extent": severity.extent, "involved": severity.involved}
        for parts in (severity.lungs, severity.zones):
            cells |= {f"involved_{part}": share for part, share in (parts or {}).items()}
    return cells
