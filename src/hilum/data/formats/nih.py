"""NIH ChestX-ray14: findings mined from reports, and a radiologist's boxes on a few films."""

from functools import lru_cache
from pathlib import Path

from hilum.data.finding_lists import finding_cells, terms_of
from hilum.data.formats.labels import LabelledFilm, Labels
from hilum.data.formats.records import Record, records
from hilum.data.header import age_cell
from hilum.data.lesions import PNEUMONIA_LIKE

# NIH's header is "Bbox [x,y,w,h]" without quotation marks, so it names four columns.
_BOX = ("bbox [x", "y", "w", "h]")
_SIZE = (1024, 1024)
_FINDINGS = terms_of(
    "Atelectasis|Cardiomegaly|Consolidation|Edema|Effusion|Emphysema|Fibrosis|Hernia|Infiltration|Mass|Nodule"
    "|Pleural_Thickening|Pneumothorax"
)
_LISTS = {"train_val_list.txt": "train", "test_list.txt": "test"}
TABLES = {
    "entries": ("image index", "finding labels", "patient id"),
    "boxes": ("image index", "finding label", *_BOX),
}


def read(tables: dict[str, Path]) -> Labels:
    home = next(iter(tables.values())).parent
    entries: dict[str, LabelledFilm] = {}
    if "entries" in tables:
        entries = {
            record["image index"]: _entry(record) for record in records(tables["entries"], TABLES["entries"])
        }
    if "boxes" in tables:
        for record in records(tables["boxes"], TABLES["boxes"]):
            name = record.name("image index")
            _add_box(
                entries.setdefault(name, LabelledFilm(name, _identity(name.split("_")[0]), size=_SIZE)),
                record,
            )
    lists = [home / name for name in _LISTS if (home / name).is_file()]
    for path in lists:
        for name in entries.keys() & path.read_text(encoding="utf-8-sig", errors="replace").split():
            entries[name].cells["split"] = _LISTS[path.name]
    inputs = [*tables.values(), *lists]
    return Labels(
        "NIH ChestX-ray14",
        home,
        inputs,
        [*entries.values()],
        source="nih",
        other_diseases=True,
        exhaustive=False,
        states_findings=True,
        types=["opacity"],
    )


def _identity(patient: str) -> dict[str, object]:
    return {"patient": f"nih-{patient.removesuffix('.0').lstrip('0')}", "frontal": 1}


def _entry(record: Record) -> LabelledFilm:
    from hilum.film.formats.dicom.header import years

    finding = record["finding labels"].lower()
    normal = finding == "no finding"
    cells = (
        _identity(record["patient id"])
        | _finding_cells(finding)
        | {
            "pneumonia": 0 if normal else 1 if "pneumonia" in finding.split("|") else None,
            "finding": finding,
            "view": record["view position"],
            "age": age_cell(years(record["patient age"])) or record.label("patient age", "age"),
            "sex": record["patient gender"] or record["patient sex"],
        }
    )
    return LabelledFilm(record.name("image index"), cells, [] if normal else None, _SIZE)


@lru_cache(maxsize=1024)
def _finding_cells(label: str) -> dict[str, object]:
    return finding_cells(terms_of(label), _FINDINGS, complete=True)


def _add_box(entry: LabelledFilm, record: Record) -> None:
    kind = record["finding label"].lower().replace("infiltrate", "infiltration")
    if box := record.box(_BOX, kind, sized=True):
        entry.mark(box)
        if kind in PNEUMONIA_LIKE:
            entry.cells["pneumonia"] = 1
