"""JPEG, JPEG-LS, JPEG 2000 and JPEG XL films."""

from io import BytesIO
from typing import BinaryIO

from PIL.JpegImagePlugin import JpegImageFile

from hilum.film.film import Film, check_size
from hilum.film.formats.codestream import describe
from hilum.film.formats.pillow import orientation, samples
from hilum.film.formats.samples import grey, upright, upright_size


def size(file: BinaryIO) -> tuple[int, int]:
    try:
        image = JpegImageFile(file)
    except SyntaxError:  # over 8 bits, or another codec
        file.seek(0)
        stream = describe(file.read())
        return stream.width, stream.height
    return upright_size(*check_size(*image.size), orientation(image))


def film(file: BinaryIO) -> Film:
    data = file.read()
    stream = describe(data)
    stream.check_whole(data)
    if stream.bits != 8 or stream.codec != "JPEG":
        return Film(grey(stream.decode(data)))
    image = JpegImageFile(BytesIO(data))
    check_size(*image.size)
    return Film(upright(grey(samples(image)), orientation(image)))
