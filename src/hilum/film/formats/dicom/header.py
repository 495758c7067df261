"""A DICOM file's header, with the values that devices really write."""

import zlib
from collections.abc import Sequence
from io import BytesIO
from typing import BinaryIO

from pydicom import Dataset, dcmread, uid
from pydicom.errors import BytesLengthException
from pydicom.filereader import read_dataset, read_preamble
from pydicom.multival import MultiValue

from hilum.film.film import FilmError, check_size

_SPACING_MM = (0.02, 5.0)  # finer than any detector, to coarser than any thumbnail
_ADULT_FIELD_MM = 220
_INFLATED_HEADER = 16_000_000
_SENSIBLE = (1e-38, 1e38)  # sums and products of such numbers cannot overflow
_MIRRORED = {"RF", "LH", "FL", "HR"}  # the usual L\F turns into H\L, R\H and F\R


def read_header(file: BinaryIO) -> tuple[Dataset, BinaryIO]:
    """The header of one image within the size limit, and a stream that stands at its pixel data."""
    read_preamble(file, force=True)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag >> 16 != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        return _read_deflated(file.read())
    file.seek(0)
    return _read_plain(file), file


def _read_plain(file: BinaryIO) -> Dataset:
    header = dcmread(file, stop_before_pixels=True, force=True)
    if not (header.get("Rows") and header.get("Columns")):
        raise FilmError("the DICOM file holds no image, or is cut short")
    check_size(int(header.Columns), int(header.Rows), int(number(header, "NumberOfFrames", 1)))
    if not header.file_meta.get("TransferSyntaxUID"):
        little_endian = header.original_encoding[1]
        header.file_meta.TransferSyntaxUID = (
            uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        )
    return header


def _read_deflated(data: bytes) -> tuple[Dataset, BinaryIO]:
    """pydicom would inflate the whole file before its size could be checked."""
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    file = BytesIO(inflater.decompress(data, _INFLATED_HEADER))
    header = _read_plain(file)
    room = 8 * header.Rows * header.Columns + _INFLATED_HEADER  # 8 bytes hold the widest pixel
    return header, BytesIO(file.read() + inflater.decompress(inflater.unconsumed_tail, room))


def numbers(header: Dataset, keyword: str) -> list[float]:
    """An attribute's values; none if it is absent, empty or not made of sensible numbers."""
    try:
        value = header.get(keyword)
        values = value if isinstance(value, Sequence) and not isinstance(value, str | bytes) else [value]
        parsed = [float(each.replace(",", ".") if isinstance(each, str) else each) for each in values]
    except (TypeError, ValueError, OverflowError, BytesLengthException):
        return []
    return parsed if all(each == 0 or _SENSIBLE[0] < abs(each) < _SENSIBLE[1] for each in parsed) else []


def number(header: Dataset, keyword: str, default: float) -> float:
    return next(iter(numbers(header, keyword)), default)


def code(header: Dataset, keyword: str) -> str | None:
    """A coded attribute in capitals, such as `MONOCHROME1`; None if it is absent or empty."""
    return str(header.get(keyword) or "").strip().upper() or None


def is_mirrored(header: Dataset) -> bool:
    """By Patient Orientation: the directions along a row and down a column, each with its main one first."""
    directions = header.get("PatientOrientation")
    if not isinstance(directions, MultiValue):
        return False
    return "".join(str(each).strip()[:1] for each in directions).upper() in _MIRRORED


def spacing(header: Dataset) -> tuple[float, float] | None:
    """Millimetres between rows and between columns, if the header's figures can be believed."""
    finest, coarsest = _SPACING_MM
    for keyword in ("PixelSpacing", "ImagerPixelSpacing"):
        mm = numbers(header, keyword)
        if len(mm) == 2 and finest <= min(mm) and max(mm) <= coarsest:
            # The NIH and RSNA films were shrunk to 1024 pixels, and kept the spacing of their originals.
            copy = str(header.get("SOPClassUID")).startswith(uid.SecondaryCaptureImageStorage)
            shrunk = copy and max(mm[0] * header.Rows, mm[1] * header.Columns) < _ADULT_FIELD_MM
            return None if shrunk else (mm[0], mm[1])
    return None
