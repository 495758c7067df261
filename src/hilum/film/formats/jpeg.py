"""JPEG films."""

from io import BytesIO
from typing import BinaryIO

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from hilum.film.film import Film, check_size
from hilum.film.formats.codestream import JPEG_LS, describe
from hilum.film.formats.samples import ORIENTATION, grey, upright, upright_size


def size(file: BinaryIO) -> tuple[int, int]:
    try:
        image = JpegImageFile(file)
    except SyntaxError:  # over 8 bits, or JPEG-LS
        file.seek(0)
        stream = describe(file.read())
        return stream.width, stream.height
    return upright_size(*check_size(*image.size), _orientation(image))


def film(file: BinaryIO) -> Film:
    data = file.read()
    stream = describe(data)
    stream.check_whole(data)
    if stream.bits != 8 or stream.process == JPEG_LS:
        import imagecodecs

        decode = imagecodecs.jpegls_decode if stream.process == JPEG_LS else imagecodecs.jpeg_decode
        return Film(grey(decode(data)))
    image = JpegImageFile(BytesIO(data))
    check_size(*image.size)
    samples = np.asarray(image.convert("RGB") if image.mode == "CMYK" else image)
    return Film(upright(grey(samples), _orientation(image)))


def _orientation(image: JpegImageFile) -> int | None:
    try:
        return image.getexif().get(ORIENTATION)
    except SyntaxError:  # the EXIF block is not valid
        return None
