"""PNG, JPEG and TIFF films."""

from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps

from hilum.film.film import check_size


def size(file: BinaryIO, kind: str) -> tuple[int, int]:
    image = Image.open(file, formats=[kind])
    turned = kind != "TIFF" and Image.Image.getexif(image).get(0x112) in (5, 6, 7, 8)
    return check_size(*(image.size[::-1] if turned else image.size))


def pixels(file: BinaryIO, kind: str) -> np.ndarray:
    image = Image.open(file, formats=[kind])
    check_size(*image.size)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode[0] in "IF":
        values = np.asarray(image, np.float32)
        return values / max(values.max(), 1)
    return np.asarray(image.convert("L")) / np.float32(255)
