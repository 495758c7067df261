"""From a file or from memory to a `Film`, whatever its format."""

import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from io import BytesIO
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

import numpy as np

from hilum.film.arrays import pixels_of
from hilum.film.film import Film, FilmError
from hilum.film.find import HEAD, format_of, other_dicom_object
from hilum.film.source import FilmLike, source_of

_DECODERS = {"DICOM": "dicom", "PNG": "png", "TIFF": "tiff"}
_DECODERS |= dict.fromkeys(("JPEG", "JPEG 2000", "JPEG XL"), "jpeg")
_OFTEN_LOSSY = ("JPEG", "JPEG XL", "WebP", "AVIF")
_SAVED_BY_MISTAKE = {
    rb"(?i)\W*<(!doctype html|html)": "a web page; save the picture itself",
    rb"%PDF": "a PDF document; export the film from it as PNG",
    rb".{4}ftyp(hei[cx]|mif1)": "a HEIC photograph; convert it to PNG or JPEG",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the film with git lfs pull",
}


def load(path: FilmLike, *, detail: int | None = None) -> Film:
    """A film as a viewer shows it. Raises `FilmError`.

    `path` may also be the bytes or the open file of a DICOM file or a picture; a pydicom Dataset; a PIL
    image; or an array or tensor of any type and range, with its channel first, last or absent.

    `detail` says that the caller needs only so many pixels a side. A larger JPEG 2000 film then loads
    many times faster, at its full size but without its finest detail.
    """
    source = source_of(path)
    match content := source.content:
        case FilmError():
            raise content
        case Film():
            loaded = content
        case np.ndarray():
            loaded = Film(pixels_of(content))
        case Path() | bytes():
            with _opened(content) as (file, kind):
                loaded = _decoder(kind).film(file, detail) if kind == "DICOM" else _decoder(kind).film(file)
        case _:
            with _plain_reasons("the DICOM data set"):
                loaded = _decoder("DICOM").film_of(content, detail)
    return replace(loaded, source=source.name)


def film_size(path: str | Path) -> tuple[int, int]:
    """The width and height of the film that `load` would give, from the header alone."""
    with _opened(path) as (file, kind):
        return _decoder(kind).size(file)


def load_mask(path: str | Path) -> np.ndarray:
    """The non-zero pixels of an image; in a lossy format, whose zeros are noisy, those above half the top.

    A DICOM or TIFF header may ask for zero to be shown white or grey. It is outside the mask all the same.
    """
    with _opened(path) as (file, kind):
        decoder = _decoder(kind)
        pixels = decoder.labels(file) if kind in ("DICOM", "TIFF") else decoder.film(file).pixels
    return pixels > (pixels.max() / 2 if kind in _OFTEN_LOSSY else 0)


def _decoder(kind: str) -> ModuleType:
    """The module with a format's `film(file)` and `size(file)`. Its libraries are imported on first use."""
    return import_module(f"hilum.film.formats.{_DECODERS.get(kind, 'pillow')}")


@contextmanager
def _opened(path: str | Path | bytes) -> Iterator[tuple[BinaryIO, str]]:
    """Yield a file, or its content as one, and its format."""
    with (
        _plain_reasons("the image file"),
        BytesIO(path) if isinstance(path, bytes) else _open(Path(path)) as file,
    ):
        kind = _format(file.read(HEAD))
        file.seek(0)
        with _plain_reasons(f"the {kind} file"):
            yield file, kind


@contextmanager
def _plain_reasons(subject: str) -> Iterator[None]:
    """Turn whatever a decoder raises into a plain reason."""
    try:
        yield
    except (FilmError, ImportError):
        raise
    except MemoryError:
        raise FilmError(f"{subject} is damaged, or too large for the memory that is free") from None
    except Exception as error:  # decoders raise every type, and their messages can quote the header
        raise FilmError(f"{subject} is damaged or cut short") from error


def _open(path: Path) -> BinaryIO:
    try:
        mode = path.stat().st_mode
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):  # opening a pipe would wait for ever
            raise FilmError("it is a pipe or a device, not a file")
        return path.open("rb")
    except OSError as error:
        raise FilmError(f"the file cannot be opened: {str(error.strerror).lower()}") from error


def _format(head: bytes) -> str:
    if other := other_dicom_object(head):
        raise FilmError(f"the file is a DICOM {other}, not a film")
    if kind := format_of(head):
        return kind
    if not head:
        raise FilmError("the file is empty")
    known = (f": it is {what}" for start, what in _SAVED_BY_MISTAKE.items() if re.match(start, head, re.S))
    raise FilmError(f"the file is not a DICOM, PNG, JPEG, TIFF or other supported image{next(known, '')}")
