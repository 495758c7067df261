"""What a film that has just arrived says about itself."""

import hashlib
import json
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from pydicom import Dataset

from hilum.film import FilmError
from hilum.film.patient import PatientKey
from hilum.film.taken import taken_with_offset
from hilum.report.dicom import is_own_result
from hilum.report.dicom.exposure import is_for_processing
from hilum.report.dicom.header import header_at, value_of

TWIN_SECONDS = 10
"""How long a For Processing image waits for the For Presentation one, which is read in its place."""

_LONGEST_TEXT = 200
_TEXTS = {
    "patient_id": "PatientID",
    "patient_name": "PatientName",
    "accession": "AccessionNumber",
    "study_uid": "StudyInstanceUID",
    "instance_uid": "SOPInstanceUID",
}
_SCANNER = ("Manufacturer", "ManufacturerModelName", "StationName")
CODES = {"modality": "Modality", "view": "ViewPosition", "body_part": "BodyPartExamined"}
HEADER_COLUMNS = (*_TEXTS, *CODES, "patient_key", "patient_lookup", "scanner", "taken")


class OwnResult(FilmError):
    """What arrived was made by hilum."""


def describe(path: Path, patient_id: str | None, taken: datetime | None) -> dict[str, Any]:
    """The columns of `films` that come from the file. `patient_id` and `taken` fill gaps in the header."""
    header = header_at(path)
    if is_own_result(header):
        raise OwnResult("the file is one of hilum's own results, not a film")
    about = header_columns(header, plain(patient_id), taken)
    about["not_before"] = time.time() + TWIN_SECONDS if is_for_processing(header) else 0
    if about["instance_uid"]:
        about["identity"] = _key(about["patient_id"], about["study_uid"], about["instance_uid"])
    else:
        with path.open("rb") as file:
            about["identity"] = _key(about["patient_id"], hashlib.file_digest(file, "sha256").hexdigest())
    return about


def header_columns(header: Dataset, patient_id: str | None, taken: datetime | None = None) -> dict[str, Any]:
    """The `HEADER_COLUMNS`."""
    about: dict[str, Any] = {column: _text(header, keyword) for column, keyword in _TEXTS.items()}
    about |= {column: (_text(header, keyword) or "").upper() or None for column, keyword in CODES.items()}
    key = PatientKey.of(header, patient_id)
    with suppress(Exception):  # pydicom raises many kinds
        taken = taken_with_offset(header) or taken
    return about | {
        "patient_id": about["patient_id"] or patient_id,
        "patient_key": json.dumps(key),
        "patient_lookup": key.lookup,
        "scanner": " ".join(filter(None, (_text(header, keyword) for keyword in _SCANNER))) or None,
        "taken": taken and taken.isoformat(),
    }


def plain(text: object) -> str | None:
    """Text of a bounded length, without characters that cannot be shown or stored."""
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text or "")[:_LONGEST_TEXT])
    return shown.strip() or None


def _text(header: Dataset, keyword: str) -> str | None:
    return plain(value_of(header, keyword))


def _key(*parts: str | None) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
