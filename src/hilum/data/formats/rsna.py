"""The RSNA Pneumonia Detection Challenge: a row for each box, and a table of three classes."""

from pathlib import Path

from hilum.data.formats.labels import LabelledFilm, Labels
from hilum.data.formats.records import records
from hilum.errors import HilumError
from hilum.vocabulary import ABNORMAL

_BOX = ("x", "y", "width", "height")
_FINDINGS = {"lung opacity": "opacity", "no lung opacity / not normal": "other abnormality"}
TABLES = {"boxes": ("patientid", *_BOX, "target"), "classes": ("patientid", "class")}


def read(tables: dict[str, Path]) -> Labels:
    if "boxes" not in tables:
        raise HilumError(f"{tables['classes']} needs RSNA's stage_2_train_labels.csv in its folder")
    entries: dict[str, LabelledFilm] = {}
    for record in records(tables["boxes"], TABLES["boxes"]):
        name, target = record.name("patientid"), record.label("target", "pneumonia")
        if name not in entries:
            cells: dict[str, object] = {"patient": f"rsna-{name}", "frontal": 1, "pneumonia": target}
            entries[name] = LabelledFilm(name, cells, [] if target == "0" else None, size=(1024, 1024))
        if box := record.box(_BOX, "opacity", sized=True):
            entries[name].mark(box)
    if "classes" in tables:
        for record in records(tables["classes"], TABLES["classes"]):
            if entry := entries.get(record["patientid"]):
                entry.cells["finding"] = _FINDINGS.get(record["class"].lower(), record["class"].lower())
                entry.cells[ABNORMAL] = int(entry.cells["finding"] != "normal") if record["class"] else None
    notes = ["RSNA's patientId names a film, not a person: films of one person may still fall in two splits"]
    return Labels(
        "RSNA pneumonia",
        tables["boxes"].parent,
        [*tables.values()],
        [*entries.values()],
        notes,
        "rsna",
        ".dcm",
    )
