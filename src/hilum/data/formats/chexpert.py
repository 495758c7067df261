"""CheXpert: fourteen observations from each report, as present, absent, uncertain or unmentioned."""

import re
from pathlib import Path

from hilum.data.columns import is_unknown, split_named, split_of
from hilum.data.formats.labels import LabelledFilm, Labels
from hilum.data.formats.records import Record, records
from hilum.vocabulary import finding_name

OBSERVATIONS = {
    column: finding_name(column)
    for column in (
        *(
            "enlarged cardiomediastinum",
            "cardiomegaly",
            "lung opacity",
            "lung lesion",
            "edema",
            "consolidation",
        ),
        *("pneumonia", "atelectasis", "pneumothorax", "pleural effusion", "pleural other", "fracture"),
        "support devices",
    )
}
TABLES = {"labels": ("path", "no finding", "enlarged cardiomediastinum")}
_VALUES = {"1": 1, "0": 0, "-1": -1}


def read(tables: dict[str, Path]) -> Labels:
    path = tables["labels"]
    entries = [_entry(record, split_of(path)) for record in records(path, TABLES["labels"])]
    return Labels(
        "CheXpert", path.parent, [path], entries, source="chexpert", report_findings=[*OBSERVATIONS.values()]
    )


def observations(record: Record) -> dict[str, object]:
    """1, 0, -1 for uncertain, or None. `No Finding` rules out all but a support device."""
    clear = _value(record, "no finding") == 1
    cells: dict[str, object] = {}
    for column, name in OBSERVATIONS.items():
        value = _value(record, column)
        cells[name] = 0 if value is None and clear and column != "support devices" else value
    return cells | {"finding": "no finding" if clear else None}


def _value(record: Record, column: str) -> int | None:
    cell = record[column]
    value = _VALUES.get(cell.replace(",", ".").removesuffix(".0")) if cell else None
    if value is None and cell and not is_unknown(cell):
        record.refuse(column, f"{cell[:60]!r} is not 1, 0, -1 or empty")
    return value


def _entry(record: Record, split: str | None) -> LabelledFilm:
    """A path begins with the name of the download's own folder, which may have been renamed."""
    name = re.sub(r"(?i)^chexpert[^/]*/", "", record.name("path").replace("\\", "/"))
    patient, lateral = (
        re.search(r"patient\d+", name),
        "lateral" in (record["frontal/lateral"] or name).lower(),
    )
    cells = observations(record) | {
        "patient": patient and f"chexpert-{patient[0]}",
        "split": split_named(name.partition("/")[0]) or split,
        "frontal": int(not lateral and record["ap/pa"] not in ("LL", "RL")),
        "view": record["ap/pa"],
        "age": record.label("age", "age"),
        "sex": record["sex"] if record["sex"].lower() != "unknown" else None,
    }
    return LabelledFilm(name, cells)
