"""SIIM-ACR Pneumothorax Segmentation: a run-length code for each region, or -1 for a clear film."""

from pathlib import Path

from hilum.data.box import Box
from hilum.data.formats.labels import LabelledFilm, Labels
from hilum.data.formats.outline import Runs
from hilum.data.formats.records import records

TABLES = {"masks": ("imageid", "encodedpixels")}
_FINDING = "pneumothorax"
_SIDE = 1024


def read(tables: dict[str, Path]) -> Labels:
    path = tables["masks"]
    entries: dict[str, LabelledFilm] = {}
    for record in records(path, TABLES["masks"]):
        name, code = record.name("imageid"), record["encodedpixels"]
        entry = entries.setdefault(name, LabelledFilm(name, {"frontal": 1}, size=(_SIDE, _SIDE)))
        if code.removesuffix(".0") == "-1":
            entry.cells.setdefault(_FINDING, 0)
        elif code:
            try:  # each start counts from the end of the run before it, column by column, as in COCO's code
                counts = [*map(int, code.split())]
                runs = Runs(_SIDE, _SIDE, [*counts, _SIDE**2 - sum(counts)])
            except ValueError:
                record.refuse("encodedpixels", "is not a run-length code of SIIM-ACR's kind")
                continue
            entry.cells[_FINDING] = 1
            if any(counts[1::2]):
                entry.mark(Box(*runs.bounds(), _FINDING, "person"), runs)
    labels = Labels(
        "SIIM-ACR pneumothorax", path.parent, [path], [*entries.values()], source="siim_acr", suffix=".dcm"
    )
    labels.states_findings, labels.types = True, [_FINDING]
    labels.notes.append(
        "SIIM-ACR's ids name films, not people: films of one person may still fall in two splits"
    )
    return labels
