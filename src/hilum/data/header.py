"""The cells that a DICOM header gives to a manifest."""

from collections.abc import Collection
from contextlib import suppress
from datetime import time
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hilum.data.columns import HEADER_COLUMNS
from hilum.film.find import HEAD, format_of, other_dicom_object
from hilum.film.patient import PatientKey, header_text
from hilum.film.taken import taken_at

if TYPE_CHECKING:
    from pydicom import Dataset

PICTURES = (".png", ".jpg", ".jpeg")
USUAL_COLUMNS = ("patient", "view", "age", "sex")
"""The columns that an import always takes from a header; `HEADER_COLUMNS` are taken on request."""

_KEYWORDS = {"view": "ViewPosition", "sex": "PatientSex", **HEADER_COLUMNS}


class HeaderSummary(NamedTuple):
    """All the `cells` of a header, whose film it is, and its width and height. Empty for any other file."""

    cells: dict[str, str]
    patient: PatientKey = PatientKey()
    size: tuple[int, int] | None = None


def is_dicom(path: Path) -> bool:
    if path.suffix.lower() in PICTURES:
        return False
    with path.open("rb") as file:
        return format_of(file.read(HEAD)) == "DICOM"


def header_cells(film: "Path | Dataset", columns: Collection[str] = USUAL_COLUMNS) -> dict[str, str]:
    """Those of `columns` that a file or its header tells. The patient is a digest of the id."""
    cells = summarise_header(film).cells if isinstance(film, Path) else _summary(film).cells
    return {column: cell for column, cell in cells.items() if column in columns}


def summarise_header(path: Path) -> HeaderSummary:
    """A damaged or missing film has an empty summary; it is reported when its pixels are read."""
    with suppress(Exception):  # pydicom raises many kinds
        if path.suffix.lower() not in PICTURES:
            status = path.stat()
            return _read(path, (status.st_ino, status.st_size, status.st_mtime_ns))
    return HeaderSummary({})


@lru_cache(maxsize=2**16)
def _read(path: Path, version: object) -> HeaderSummary:
    """Kept for each `version` of a file, as an import or a training run asks several times."""
    if not is_dicom(path):
        return HeaderSummary({})
    from hilum.film.formats.dicom.header import read_header

    with path.open("rb") as file:
        is_film = not other_dicom_object(file.read(HEAD))
        file.seek(0)
        header, _ = read_header(file)
    return _summary(header)._replace(size=(header.Columns, header.Rows) if is_film else None)


def _summary(header: "Dataset") -> HeaderSummary:
    from hilum.film.formats.dicom.header import age

    key = PatientKey.of(header)
    cells = {"patient": key.header_id if key else "", "age": age_cell(age(header))}
    cells |= {column: header_text(header, keyword) for column, keyword in _KEYWORDS.items()}
    cells["date"] = _date(header)
    return HeaderSummary({column: cell for column, cell in cells.items() if cell}, key)


def _date(header: "Dataset") -> str:
    with suppress(Exception):
        if taken := taken_at(header):
            return taken.date().isoformat() if taken.time() == time.min else taken.isoformat("T", "seconds")
    return ""


def age_cell(years: float | None) -> str:
    return "" if years is None else f"{years:.3g}"
