"""DICOM films."""

from io import BytesIO
from typing import BinaryIO

import numpy as np
from pydicom import Dataset, uid

from hilum.film.film import Film, FilmError
from hilum.film.find import other_sop_class
from hilum.film.formats.dicom.display import shown
from hilum.film.formats.dicom.header import age, checked, code, is_mirrored, read_header
from hilum.film.formats.dicom.spacing import magnification, spacing
from hilum.film.formats.dicom.stored import stored_values
from hilum.film.formats.samples import grey


def size(file: BinaryIO) -> tuple[int, int]:
    header, _ = read_header(file)
    return header.Columns, header.Rows


def film(file: BinaryIO, detail: int | None = None) -> Film:
    return _film(*read_header(file), detail)


def film_of(dataset: Dataset, detail: int | None = None) -> Film:
    """The film in a data set that was read or made by the caller, and that this may change."""
    if other := other_sop_class(str(dataset.get("SOPClassUID")).encode()):
        raise FilmError(f"the data set is a DICOM {other}, not a film")
    dataset.ensure_file_meta()
    if None in dataset.original_encoding:
        is_big_endian = dataset.file_meta.get("TransferSyntaxUID") == uid.ExplicitVRBigEndian
        dataset.set_original_encoding(False, not is_big_endian)
    return _film(checked(dataset), BytesIO(), detail)


def _film(header: Dataset, rest: BinaryIO, detail: int | None) -> Film:
    pixels, display = shown(stored_values(header, rest, detail), header)
    return Film(
        pixels,
        display=display,
        spacing=(mm := spacing(header)),
        magnification=mm and magnification(header),
        age=age(header),
        modality=code(header, "Modality"),
        view=code(header, "ViewPosition"),
        body_part=code(header, "BodyPartExamined"),
        mirrored=is_mirrored(header),
    )


def labels(file: BinaryIO) -> np.ndarray:
    return grey(stored_values(*read_header(file), None))
