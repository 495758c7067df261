"""SIIM-FISABIO-RSNA: boxes by image in one table, grades by study in another."""

from pathlib import Path

from hilum.data.box import Box
from hilum.data.formats.labels import LabelledFilm, Labels
from hilum.data.formats.records import Record, records
from hilum.errors import HilumError

_GRADES = {
    "negative for pneumonia": "negative",
    "typical appearance": "typical",
    "indeterminate appearance": "indeterminate",
    "atypical appearance": "atypical",
}
TABLES = {"images": ("id", "label", "studyinstanceuid"), "studies": ("id", *_GRADES)}


def read(tables: dict[str, Path]) -> Labels:
    if len(tables) < len(TABLES):
        (given,) = tables.values()
        raise HilumError(
            f"{given} is half of SIIM's labels: put the image- and study-level CSVs in one folder"
        )
    grades = {
        study["id"].removesuffix("_study"): _grade(study)
        for study in records(tables["studies"], TABLES["studies"])
    }
    entries = [_entry(image, grades) for image in records(tables["images"], TABLES["images"])]
    labels = Labels("SIIM-FISABIO-RSNA", tables["images"].parent, [*tables.values()], entries)
    labels.source, labels.suffix = "siim", ".dcm"
    return labels


def _grade(study: Record) -> str | None:
    marked = [grade for column, grade in _GRADES.items() if study.label(column, "pneumonia") == "1"]
    if len(marked) != 1:
        study.refuse("", f"a study has one grade, and this has {len(marked)}")
    return marked[0] if marked else None


def _entry(image: Record, grades: dict[str, str | None]) -> LabelledFilm:
    """A film without boxes in a positive study is not a negative: only one film of a study was boxed."""
    study = image["studyinstanceuid"]
    grade = grades.get(study)
    if study not in grades:
        image.refuse("studyinstanceuid", f"the study-level table has no study {study!r}")
    cells: dict[str, object] = {
        "frontal": 1,
        "pneumonia": int(grade != "negative"),
        "grade": grade,
        "study": study,
    }
    boxes = _boxes(image) or ([] if grade == "negative" else None)
    return LabelledFilm(image.name("id").removesuffix("_image"), cells, boxes, study=f"siim-{study}")


def _boxes(image: Record) -> list[Box]:
    words = image["label"].lower().split()
    try:
        items = [words[start : start + 6] for start in range(0, len(words), 6)]
        return [
            Box(float(x0), float(y0), float(x1), float(y1), kind)
            for kind, _, x0, y0, x1, y1 in items
            if kind != "none"
        ]
    except ValueError:
        image.refuse("label", "is not a series of 'opacity 1 x0 y0 x1 y1'")
        return []
