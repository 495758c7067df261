"""What a film that has just arrived says about itself, and whether it has come before."""

import hashlib
import json
import sqlite3
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from pydicom import Dataset, uid

from hilum.film import FilmError
from hilum.film.formats.dicom.header import read_header
from hilum.film.formats.dicom.stored import joined_fragments
from hilum.report.dicom import is_own_result
from hilum.report.dicom.header import header_at, value_of
from hilum.report.patients import names_nobody, taken_at

_LONGEST_TEXT = 200
_ENCAPSULATED = 0xFFFFFFFF
_TEXTS = {
    "patient_id": "PatientID",
    "patient_name": "PatientName",
    "accession": "AccessionNumber",
    "study_uid": "StudyInstanceUID",
    "instance_uid": "SOPInstanceUID",
}
_CODES = {"modality": "Modality", "view": "ViewPosition", "body_part": "BodyPartExamined"}


class OwnResult(FilmError):
    """What arrived was made by hilum."""


def describe(path: Path, patient_id: str | None, taken: datetime | None) -> dict[str, Any]:
    """The columns of `films` that come from the file. `patient_id` and `taken` fill gaps in the header."""
    header = header_at(path)
    if is_own_result(header):
        raise OwnResult("the file is one of hilum's own results, not a film")
    about: dict[str, Any] = {column: _text(header, keyword) for column, keyword in _TEXTS.items()}
    about |= {column: (_text(header, keyword) or "").upper() or None for column, keyword in _CODES.items()}
    about["patient_id"] = about["patient_id"] or plain(patient_id)
    about["patient"] = _patient(about["patient_id"], header)
    with suppress(Exception):
        taken = taken_at(header) or taken
    about["taken"] = taken and taken.replace(tzinfo=None).isoformat()
    if about["instance_uid"]:
        about["identity"] = _key(about["patient_id"], about["study_uid"], about["instance_uid"])
    else:
        with path.open("rb") as file:
            about["identity"] = _key(about["patient_id"], hashlib.file_digest(file, "sha256").hexdigest())
    return about


def is_repeat(new: Path, about: dict[str, Any], stored: Path, known: sqlite3.Row) -> bool:
    """Whether a file is the `known` film of its identity, and has not been mended since that went unread.

    Careless anonymisers give many films one UID, so the pixels must agree where they can be compared.
    """
    if not stored.exists():
        return False
    if known["outcome"] in ("skipped", "unsuitable") and any(about[code] != known[code] for code in _CODES):
        return False
    if known["outcome"] != "error":
        with suppress(Exception):  # without a DICOM image, only the same bytes are the same film
            one, other = _pixel_data(new), _pixel_data(stored)
            return one.size == other.size and (one.data == other.data or one.encoding != other.encoding)
    return new.read_bytes() == stored.read_bytes()


class _Pixels(NamedTuple):
    size: tuple[int, int]
    encoding: str
    data: bytes


def _pixel_data(path: Path) -> _Pixels:
    with path.open("rb") as file:
        header, rest = read_header(file)
        syntax = header.file_meta.TransferSyntaxUID
        native = syntax in uid.UncompressedTransferSyntaxes and syntax.is_little_endian
        element = rest.read(8 if header.original_encoding[0] else 12)  # its tag, and last its length
        length = int.from_bytes(element[-4:], "little" if header.original_encoding[1] else "big")
        # What follows the element is padding, or private.
        data = joined_fragments(rest.read()) if length == _ENCAPSULATED else rest.read()[:length]
        return _Pixels((header.Rows, header.Columns), "native" if native else syntax, data)


def plain(text: object) -> str | None:
    """Text of a bounded length, without characters that cannot be shown or stored."""
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text or "")[:_LONGEST_TEXT])
    return shown.strip() or None


def _text(header: Dataset, keyword: str) -> str | None:
    return plain(value_of(header, keyword))


def _key(*parts: str | None) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _patient(patient_id: str | None, header: Dataset) -> str | None:
    """Films are one patient's on the terms of the report: an anonymiser's stand-in for an id joins none."""
    if names_nobody(patient_id):
        return None
    return _key(patient_id, _text(header, "IssuerOfPatientID"), _text(header, "PatientBirthDate"))
