"""PadChest: a list of terms from each study's report, some given by physicians and the rest by a model."""

import re
from functools import lru_cache
from pathlib import Path

from hilum.data.columns import is_unknown
from hilum.data.finding_lists import finding_cells
from hilum.data.formats.labels import LabelledFilm, Labels
from hilum.data.formats.records import Record, records
from hilum.vocabulary import PNEUMONIA

TABLES = {"labels": ("imageid", "patientid", "projection", "labels")}

# Whole terms, as a pseudonodule is no nodule, and a pericardial effusion no pleural one.
_TERMS = {
    "atelectasis": r"(\w+ )?atelectasis( basal)?",
    "cardiomegaly": r"cardiomegaly",
    "consolidation": r"consolidation|air bronchogram",
    "edema": r"pulmonary edema",
    "effusion": r"(loculated )?(pleural|fissural) effusion|hydropneumothorax|empyema",
    "emphysema": r"emphysema",
    "fibrosis": r"pulmonary fibrosis",
    "hernia": r"hiatal hernia",
    "infiltration": (
        r"infiltrates|consolidation|air bronchogram"
        r"|(alveolar|ground glass|.*interstitial) pattern"
    ),
    "mass": r"(pulmonary |mediastinal |pleural )?mass",
    "nodule": r"nodule|multiple nodules",
    "pleural_thickening": r"(\w+ )?pleural thickening",
    PNEUMONIA: r"(atypical )?pneumonia",
    "pneumothorax": r"(hydro)?pneumothorax",
}
_INCOMPLETE = {"unchanged", "exclude", "suboptimal study"}
_VIEWS = {
    "PA": ("PA", 1),
    "AP": ("AP", 1),
    "AP_HORIZONTAL": ("AP", 1),
    "L": ("LATERAL", 0),
    "COSTAL": ("COSTAL", 0),
}


def read(tables: dict[str, Path]) -> Labels:
    path = tables["labels"]
    return Labels(
        "PadChest", path.parent, [path], [*map(_entry, records(path, TABLES["labels"]))], source="padchest"
    )


def _entry(record: Record) -> LabelledFilm:
    view, frontal = _VIEWS.get(record["projection"].upper(), (None, None))
    taken, born = (
        re.match(r"(\d{4})(\d\d)(\d\d)", record["studydate_dicom"]),
        re.match(r"\d{4}", record["patientbirth"]),
    )
    patient, maker = record.label("patientid", "patient"), record["manufacturer_dicom"]
    cells = _findings(record["labels"]) | {
        "patient": patient and f"padchest-{patient}",
        "frontal": frontal,
        "view": view,
        "age": taken and born and max(int(taken[1]) - int(born[0]), 0),
        "sex": record["patientsex_dicom"],
        "date": taken and "-".join(taken.groups()),
        "manufacturer": None if is_unknown(maker) else maker,
        "label_method": record["methodlabel"],
    }
    return LabelledFilm(record.name("imageid"), cells, [] if cells["finding"] == "normal" else None)


@lru_cache(maxsize=2**15)
def _findings(label: str) -> dict[str, object]:
    """A report that says `unchanged`, or that was of a poor film, does not list all that is there."""
    terms = sorted({*filter(None, map(str.strip, re.findall(r"'([^']*)'", label.lower())))})
    present = [name for name, pattern in _TERMS.items() if any(re.fullmatch(pattern, term) for term in terms)]
    complete = bool(terms) and _INCOMPLETE.isdisjoint(terms)
    return finding_cells(present or ["other"], _TERMS, complete=complete) | {"finding": "|".join(terms)}
