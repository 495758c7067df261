"""A DICOM file's header, with the values that devices really write."""

import re
import struct
import zlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from io import BytesIO
from typing import BinaryIO

from pydicom import Dataset, dcmread, uid
from pydicom.encaps import parse_basic_offsets
from pydicom.errors import BytesLengthException
from pydicom.filereader import read_dataset, read_preamble
from pydicom.multival import MultiValue

from hilum.film.film import FilmError, check_size
from hilum.film.formats.codestream import Codestream, describe

DETECTOR_SPACINGS = ("ImagerPixelSpacing", "NominalScannedPixelSpacing", "ImagePlanePixelSpacing")
FUNCTIONAL_GROUPS = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")

_INFLATED_HEADER = 16_000_000
_SENSIBLE = (1e-38, 1e38)  # sums and products of such numbers cannot overflow
_MIRRORED = {"RF", "LH", "FL", "HR"}  # the usual L\F turns into H\L, R\H and F\R
_DAYS_A_YEAR = 365.25
_YEARS = {"Y": 1, "M": 1 / 12, "W": 7 / _DAYS_A_YEAR, "D": 1 / _DAYS_A_YEAR, "": 1}
_OLDEST = 115  # a greater age comes from a placeholder, such as a birth in 1900
_TAKEN = ("StudyDate", "AcquisitionDate", "SeriesDate", "ContentDate", "AcquisitionDateTime")
_STREAM_START = 2048  # bytes that nearly always hold a compressed stream's own header
_ENCAPSULATED = re.compile(rb"\xe0\x7f\x10\x00O[BW]\x00\x00\xff{4}")  # Pixel Data, of undefined length


def read_header(file: BinaryIO) -> tuple[Dataset, BinaryIO]:
    """The header of one image within the size limit, and a stream that stands at its pixel data.

    Its Rows and Columns are those of the compressed image, where that states others.
    """
    read_preamble(file, force=True)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag >> 16 != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        return _read_deflated(file.read())
    file.seek(0)
    header = _read_plain(file)
    take_stream_size(header, file)
    return header, file


def take_stream_size(header: Dataset, file: BinaryIO) -> None:
    """Correct the header by the compressed image at which `file` stands, if there is one, and stay there."""
    start = file.tell()
    states_size = header.file_meta.get("TransferSyntaxUID") != uid.RLELossless
    if states_size and _ENCAPSULATED.match(file.read(12)):
        with suppress(ValueError, struct.error, FilmError):  # decoding reports any damage
            parse_basic_offsets(file)
            data = file.read(_STREAM_START)[8:]  # after the first item's tag and length
            resize_header(header, _describe_start(data, file))
    file.seek(start)


def _describe_start(start: bytes, rest: BinaryIO) -> Codestream:
    try:
        return describe(start)
    except (ValueError, struct.error):
        return describe(start + rest.read())


def resize_header(header: Dataset, stream: Codestream) -> None:
    """Take the stream's size, and drop what the header says of an image of another size."""
    stated, true = (header.Rows, header.Columns), (stream.height, stream.width)
    if stated == true:
        return
    header.Rows, header.Columns = true
    # Sides that are swapped, or padded to whole blocks, leave a pixel's size as it was.
    resized = any(abs(new / old - 1) > 0.05 for old, new in zip(sorted(stated), sorted(true), strict=True))
    spacings = ("PixelSpacing", *DETECTOR_SPACINGS, *FUNCTIONAL_GROUPS) if resized else ()
    for keyword in ("ShutterShape", *spacings):
        header.pop(keyword, None)


def _read_plain(file: BinaryIO) -> Dataset:
    return checked(dcmread(file, stop_before_pixels=True, force=True))


def checked(header: Dataset) -> Dataset:
    """The header, with its transfer syntax, if it is that of one image within the size limit."""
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


def age(header: Dataset) -> float | None:
    """The patient's age in years when the film was taken: Patient's Age, or else from the dates."""
    stated = years(code(header, "PatientAge") or "")
    if stated and stated <= _OLDEST:
        return stated
    born, taken = _date(header, "PatientBirthDate"), _date(header, *_TAKEN)
    if born and taken and 0 <= (between := (taken - born).days / _DAYS_A_YEAR) <= _OLDEST:
        birthdays = taken.year - born.year - ((taken.month, taken.day) < (born.month, born.day))
        return float(birthdays) or between
    return stated if stated == 0 else None  # an age of 0 may be a device's default, so the dates come first


def years(text: str) -> float | None:
    """An age as DICOM writes it, such as `058Y` or `006M`, in years. A bare number is taken as years."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([YMWD]?)", text.strip().upper())
    return float(match[1]) * _YEARS[match[2]] if match else None


def _date(header: Dataset, *keywords: str) -> date | None:
    for keyword in keywords:
        with suppress(ValueError):
            return date.fromisoformat(re.sub(r"\D", "", code(header, keyword) or "")[:8])
    return None
