"""WebP, AVIF, GIF and BMP films, and images that Pillow has already opened."""

from importlib import import_module
from typing import BinaryIO

import numpy as np
from PIL import Image

from hilum.film.film import Film, check_size
from hilum.film.find import HEAD, format_of
from hilum.film.formats.samples import ORIENTATION, grey, upright, upright_size

_PLUGINS = {"WebP": "WebP", "AVIF": "Avif", "GIF": "Gif", "BMP": "Bmp"}
_CONVERTED = {"P": "RGBA", "PA": "RGBA", "RGBa": "RGBA", "La": "LA"}
_CONVERTED |= dict.fromkeys(("CMYK", "YCbCr", "HSV", "LAB", "RGBX"), "RGB")


def size(file: BinaryIO) -> tuple[int, int]:
    image = _open(file)
    return upright_size(*image.size, orientation(image))


def film(file: BinaryIO) -> Film:
    image = _open(file)
    return Film(upright(grey(samples(image)), orientation(image)))


def samples(image: Image.Image) -> np.ndarray:
    """An image's grey or RGB samples, with its alpha if it has one."""
    return np.asarray(image.convert(_CONVERTED[image.mode]) if image.mode in _CONVERTED else image)


def orientation(image: Image.Image) -> int | None:
    try:
        return image.getexif().get(ORIENTATION)
    except SyntaxError:  # the EXIF block is not valid
        return None


def _open(file: BinaryIO) -> Image.Image:
    """`Image.open` would apply Pillow's own limit on size, and warn."""
    name = _PLUGINS[format_of(file.read(HEAD)) or ""]
    file.seek(0)
    image = getattr(import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile")(file)
    check_size(*image.size)
    check_size(image.width, image.height, getattr(image, "n_frames", 1))
    return image
