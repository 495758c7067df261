"""The metadata.csv of Cohen's COVID-19 Image Data Collection."""

import re
from pathlib import Path

from hilum.data.formats.labels import LabelledFilm, Labels
from hilum.data.formats.records import Record, records

_OUTCOMES = ("rt_pcr_positive", "survival", "intubated", "went_icu", "location", "license", "url")
TABLES = {"metadata": ("patientid", "offset", "finding", "view", "modality", "filename")}


def read(tables: dict[str, Path]) -> Labels:
    path = tables["metadata"]
    entries = [_entry(record) for record in records(path, TABLES["metadata"])]
    labels = Labels("Cohen's collection", path.parent, [path], [], source="cohen")
    labels.entries = [entry for entry in entries if not entry.name.lower().endswith((".nii", ".nii.gz"))]
    labels.note(len(entries) - len(labels.entries), "CT volumes left out")
    return labels


def _entry(record: Record) -> LabelledFilm:
    finding, view = record["finding"].lower(), (record["view"].upper().split() or [""])[0]
    frontal = record["modality"].lower() == "x-ray" and view in ("PA", "AP", "APS")
    # "331a" and "331b" may be films of one case, and joining two people is the safer mistake.
    patient = re.sub(r"(?<=\d)[a-z]$", "", record.label("patientid", "patient"))
    cells: dict[str, object] = {
        "patient": patient and f"cohen-{patient}",
        "frontal": int(frontal) if view else None,
        "triage": _triage(finding) if frontal else None,
        "finding": finding,
        "view": "AP" if view == "APS" else view,
        "age": record.label("age", "age"),
        "sex": record["sex"],
        "day": record.label("offset", "day"),
    }
    name = f"{record['folder'] or 'images'}/{record.name('filename')}"
    return LabelledFilm(name, cells | {column: record[column] for column in _OUTCOMES})


def _triage(finding: str) -> str | None:
    if finding in ("", "todo", "unknown"):
        return None
    return "covid" if "covid-19" in finding else "normal" if finding == "no finding" else "other"
