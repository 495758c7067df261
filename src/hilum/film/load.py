"""From a file to a `Film`, whatever its format."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from hilum.film import picture
from hilum.film.film import Film, FilmError
from hilum.film.find import HEAD, format_of


def load(path: str | Path) -> Film:
    """The film in a DICOM, PNG, JPEG or TIFF file, as a viewer shows it. Raises `FilmError`."""
    with _opened(path) as (file, kind):
        if kind != "DICOM":
            return Film(picture.pixels(file, kind), str(path))
        from hilum.film import dicom

        return replace(dicom.film(file), source=str(path))


def film_size(path: str | Path) -> tuple[int, int]:
    """The width and height of the film that `load` would give, from the header alone."""
    with _opened(path) as (file, kind):
        if kind != "DICOM":
            return picture.size(file, kind)
        from hilum.film import dicom

        return dicom.size(file)


def load_mask(path: str | Path) -> np.ndarray:
    """The mask in an image file, as booleans."""
    pixels = load(path).pixels
    return pixels > pixels.max() / 2


@contextmanager
def _opened(path: str | Path) -> Iterator[tuple[BinaryIO, str]]:
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise FilmError(f"the file cannot be opened: {error.strerror}") from error
    with file:
        head = file.read(HEAD)
        kind = format_of(head)
        if kind is None:
            raise FilmError(
                "the file is not a DICOM, PNG, JPEG or TIFF image" if head else "the file is empty"
            )
        file.seek(0)
        try:
            yield file, kind
        except (FilmError, ImportError):
            raise
        except Exception as error:
            raise FilmError(f"the {kind} file is damaged or cut short") from error
