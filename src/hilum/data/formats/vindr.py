"""VinDr-CXR, from PhysioNet or Kaggle: a row for each box of each radiologist."""

from pathlib import Path

from hilum.data.finding_lists import finding_cells, terms_of
from hilum.data.formats.labels import LabelledFilm, Labels
from hilum.data.formats.records import records
from hilum.data.lesions import PNEUMONIA_LIKE
from hilum.vocabulary import ABNORMAL, OPACITY, PNEUMONIA

_BOX = ("x_min", "y_min", "x_max", "y_max")
TABLES = {"boxes": ("image_id", "class_name", *_BOX)}


def read(tables: dict[str, Path]) -> Labels:
    """An entry for each film and radiologist, so that one who found nothing is heard too."""
    path = tables["boxes"]
    split = {"annotations_train": "train", "annotations_test": "test"}.get(path.name.split(".")[0].lower())
    entries: dict[tuple[str, str], LabelledFilm] = {}
    for record in records(path, TABLES["boxes"]):
        name, rater = record.name("image_id"), record["rad_id"]
        if (name, rater) not in entries:
            cells: dict[str, object] = {
                "split": split,
                "frontal": 1,
                "pneumonia": 0,
                "view": "PA",
                "rater": rater,
            }
            entries[name, rater] = LabelledFilm(name, cells, [], record.size(), study=f"vindr-{name}")
        entry = entries[name, rater]
        kind = record["class_name"].lower().replace("lung opacity", "opacity")
        if not kind:
            record.refuse("class_name", "is empty; a row names a lesion's type, or 'No finding'")
        entry.cells["finding"] = "|".join(sorted({kind, *str(entry.cells.get("finding", kind)).split("|")}))
        if kind != "no finding" and (box := record.box(_BOX, kind)):
            entry.mark(box._replace(origin="person", rater=rater or None))
            if kind in PNEUMONIA_LIKE:
                entry.cells["pneumonia"] = 1
    _set_findings([*entries.values()])
    home = path.parent.parent if path.parent.name == "annotations" else path.parent
    labels = Labels("VinDr-CXR", home, [path], [*entries.values()], source="vindr", suffix=".dicom")
    labels.other_diseases, labels.states_findings, labels.types = True, True, ["opacity"]
    return labels


def _set_findings(entries: list[LabelledFilm]) -> None:
    """`Nodule/Mass` does not say which of the two it is, but a film without it has neither."""
    listed = {label: terms_of(label) for label in {str(entry.cells["finding"]) for entry in entries}}
    named = {term for terms in listed.values() for term in terms} - {"no_finding", OPACITY, PNEUMONIA}
    named |= {part for term in named if term == "nodule_mass" for part in term.split("_")}
    cells = {label: finding_cells(terms, sorted(named), complete=True) for label, terms in listed.items()}
    doubtful = {entry.name for entry in entries if "nodule_mass" in listed[str(entry.cells["finding"])]}
    for entry in entries:
        label = str(entry.cells["finding"])
        entry.cells |= cells[label] | {ABNORMAL: int(label != "no finding")}
        if entry.name in doubtful:  # or a rater who saw neither would be the only vote
            entry.cells |= {"nodule": None, "mass": None}
