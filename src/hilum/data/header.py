"""The labels that a DICOM header holds."""

import re
from hashlib import sha256
from pathlib import Path

from hilum.film.find import HEAD, format_of, other_dicom_object

_YEARS = {"Y": 1, "M": 1 / 12, "W": 7 / 365.25, "D": 1 / 365.25, "": 1}
_TAGS = ["PatientID", "PatientAge", "PatientSex", "ViewPosition"]


def is_dicom(path: Path) -> bool:
    if path.suffix.lower() in (".png", ".jpg", ".jpeg"):
        return False
    with path.open("rb") as file:
        return format_of(file.read(HEAD)) == "DICOM"


def header_cells(path: Path) -> dict[str, str]:
    """`patient`, `age`, `sex` and `view`, as far as a file tells them. The patient is a digest of the id."""
    return cells_and_size(path)[0]


def cells_and_size(path: Path) -> tuple[dict[str, str], tuple[int, int] | None]:
    """The `header_cells`, and a DICOM film's width and height, from one reading of its header."""
    try:
        if not is_dicom(path):
            return {}, None
        from hilum.film.formats.dicom.header import read_header

        with path.open("rb") as file:
            is_film = not other_dicom_object(file.read(HEAD))
            file.seek(0)
            header, _ = read_header(file)
        patient, age, sex, view = (str(header.get(tag) or "").strip() for tag in _TAGS)
    except Exception:  # pydicom raises many kinds; a damaged film is reported when its pixels are read
        return {}, None
    cells = {
        "patient": patient and "dicom-" + sha256(patient.encode()).hexdigest()[:16],
        "age": age_in_years(age),
        "sex": sex,
        "view": view,
    }
    size = (header.Columns, header.Rows) if is_film else None
    return {column: cell for column, cell in cells.items() if cell}, size


def age_in_years(age: str) -> str:
    """An age as DICOM writes it, such as `058Y` or `006M`; blank if it is anything else."""
    match = re.fullmatch(r"(\d+)([YMWD]?)", age.upper())
    return f"{int(match[1]) * _YEARS[match[2]]:.3g}" if match else ""
