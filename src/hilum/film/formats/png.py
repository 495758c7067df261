"""PNG films."""

import os
from typing import BinaryIO

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngImageFile

from hilum.film.film import Film, check_size
from hilum.film.formats.samples import ORIENTATION, grey, upright, upright_size

_TAIL = 70_000  # holds the largest EXIF block


def size(file: BinaryIO) -> tuple[int, int]:
    return upright_size(*_open(file).size, _orientation(file))


def film(file: BinaryIO) -> Film:
    _open(file).verify()  # the checksums, which decoding skips
    return Film(upright(grey(_samples(file)), _orientation(file)))


def _open(file: BinaryIO) -> PngImageFile:
    file.seek(0)
    image = PngImageFile(file)
    check_size(*image.size, image.n_frames)
    return image


def _orientation(file: BinaryIO) -> int | None:
    file.seek(max(file.seek(0, os.SEEK_END) - _TAIL, 0))
    # Pillow decodes the whole image to see whether EXIF follows it; its base class does not.
    getexif = PngImageFile.getexif if b"eXIf" in file.read() else Image.Image.getexif
    try:
        return getexif(_open(file)).get(ORIENTATION)
    except SyntaxError:  # the EXIF block is not valid
        return None


def _samples(file: BinaryIO) -> np.ndarray:
    image = _open(file)
    layout = image.tile[0].args
    # Pillow keeps only the high byte of 16-bit colour, unless it is told of another layout.
    if layout == "LA;16B":
        return _unpacked(file, "RGBA").view(">u2")
    if layout in ("RGB;16B", "RGBA;16B"):
        return np.asarray(image).astype(np.uint16) << 8 | _unpacked(file, f"{image.mode};16L")
    return np.asarray(image.convert("RGBA") if image.mode == "P" else image)


def _unpacked(file: BinaryIO, layout: str) -> np.ndarray:
    image = _open(file)
    image.tile = [image.tile[0]._replace(args=layout)]
    return np.asarray(image)
