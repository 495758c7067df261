"""DICOM films."""

from typing import BinaryIO

import numpy as np

from hilum.film.film import Film
from hilum.film.formats.dicom.display import shown
from hilum.film.formats.dicom.header import age, code, is_mirrored, read_header
from hilum.film.formats.dicom.spacing import magnification, spacing
from hilum.film.formats.dicom.stored import stored_values
from hilum.film.formats.samples import grey


def size(file: BinaryIO) -> tuple[int, int]:
    header, _ = read_header(file)
    return header.Columns, header.Rows


def film(file: BinaryIO, detail: int | None = None) -> Film:
    header, rest = read_header(file)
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
