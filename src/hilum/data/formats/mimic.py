"""MIMIC-CXR-JPG: CheXpert's observations for each study, and tables of each study's films."""

import re
from pathlib import Path

from hilum.data.formats.chexpert import OBSERVATIONS, observations
from hilum.data.formats.labels import LabelledFilm, Labels
from hilum.data.formats.records import Record, records
from hilum.errors import HilumError

TABLES = {
    "labels": ("subject_id", "study_id", "no finding"),
    "metadata": ("dicom_id", "subject_id", "study_id", "viewposition"),
    "splits": ("dicom_id", "subject_id", "study_id", "split"),
}
_FRONTAL = {"PA": 1, "AP": 1, "LATERAL": 0, "LL": 0, "RL": 0}


def read(tables: dict[str, Path]) -> Labels:
    if "labels" not in tables or len(tables) < 2:
        raise HilumError(
            f"{next(iter(tables.values()))} is part of MIMIC-CXR-JPG's tables: "
            "put its chexpert.csv and its metadata.csv or split.csv in one folder"
        )
    studies = {
        _number(study, "study_id"): observations(study)
        for study in records(tables["labels"], TABLES["labels"])
    }
    entries: dict[str, LabelledFilm] = {}
    for role in ("metadata", "splits"):
        for record in records(tables[role], TABLES[role]) if role in tables else ():
            film, patient, study = (
                record.name("dicom_id"),
                _number(record, "subject_id"),
                _number(record, "study_id"),
            )
            if film not in entries:
                cells = {"patient": f"mimic-{patient}", "study": study, **studies.get(study, {})}
                entries[film] = LabelledFilm(f"files/p{patient[:2]}/p{patient}/s{study}/{film}.jpg", cells)
            entries[film].cells |= _described(record) if role == "metadata" else _split(record)
    labels = Labels(
        "MIMIC-CXR-JPG", tables["labels"].parent, [*tables.values()], [*entries.values()], source="mimic"
    )
    labels.report_findings = [*OBSERVATIONS.values()]
    labels.notes.append(f"the findings are from {tables['labels'].name}")
    return labels


def _number(record: Record, column: str) -> str:
    return record.label(column, "patient").removesuffix(".0")


def _split(record: Record) -> dict[str, object]:
    return {"split": "val" if record["split"] == "validate" else record["split"]}


def _described(record: Record) -> dict[str, object]:
    """A patient's dates were all shifted alike, so their intervals are true. Times lack leading zeros."""
    view = record["viewposition"].upper()
    stamp = record["studydate"].removesuffix(".0") + record["studytime"].partition(".")[0].zfill(6)
    parts = re.fullmatch(r"(\d{4})" + r"(\d\d)" * 5, stamp)
    return {
        "view": view,
        "frontal": _FRONTAL.get(view),
        "date": parts and "{}-{}-{}T{}:{}:{}".format(*parts.groups()),
    }
