"""What a JPEG, JPEG-LS, JPEG 2000 or JPEG XL codestream says of itself, and its decoding."""

import re
import struct
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hilum.film.film import FilmError, check_size

_JPEG_LS = 0xF7
_FRAME_MARKERS = {*range(0xC0, 0xD0), _JPEG_LS} - {0xC4, 0xC8, 0xCC}
_SCAN = 0xDA
_END = b"\xff\xd9"
_MARKER = re.compile(rb"\xff([^\x00\xff])")
_JPEG_XL = re.compile(rb"(?:\x00\x00\x00\x0cJXL .*?(?:jxlc|jxlp.{4}))?\xff\x0a", re.DOTALL)
_JPEG_XL_SHAPES = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))


@dataclass(frozen=True)
class Codestream:
    """Only JPEG 2000 can state a sign. Pixels begin at `start`. JPEG XL's `channels` are not looked up."""

    codec: Literal["JPEG", "JPEG-LS", "JPEG 2000", "JPEG XL"]
    width: int
    height: int
    channels: int
    bits: int
    start: int
    signed: bool = False

    def __post_init__(self) -> None:
        check_size(self.width, self.height)

    def check_whole(self, data: bytes) -> None:
        """Most decoders fill in what is missing, and would give half a film."""
        if self.channels > 4:
            raise FilmError(f"the image has {self.channels} channels")
        if self.codec != "JPEG XL" and data.rfind(_END) < self.start:
            raise FilmError("the compressed image is cut short")

    def decode(self, data: bytes) -> np.ndarray:
        import imagecodecs

        match self.codec:
            case "JPEG 2000":  # HTJ2K too: `htj2k_decode` swallows errors and returns what it has
                return imagecodecs.jpeg2k_decode(data, numthreads=1)
            case "JPEG XL":
                return imagecodecs.jpegxl_decode(data, index=0)
            case "JPEG-LS":
                return imagecodecs.jpegls_decode(data)
        return imagecodecs.jpeg_decode(data)


def describe(data: bytes) -> Codestream:
    if found := _JPEG_XL.match(data):
        return _jpeg_xl(data, found.end())
    return _jpeg(data) if data.startswith(b"\xff\xd8") else _jpeg_2000(data)


def _jpeg(data: bytes) -> Codestream:
    position, frame, is_ls = 2, None, False
    while found := _MARKER.search(data, position):
        marker, position = found[1][0], found.end()
        if marker in _FRAME_MARKERS and not frame:
            bits, height, width, channels = struct.unpack_from(">BHHB", data, position + 2)
            frame, is_ls = (width, height, channels, bits), marker == _JPEG_LS
        if marker == _SCAN and frame:
            return Codestream("JPEG-LS" if is_ls else "JPEG", *frame, position)
        position += int.from_bytes(data[position : position + 2])
    raise ValueError("no frame and scan")


def _jpeg_2000(data: bytes) -> Codestream:
    start = data.index(b"\xff\x4f\xff\x51")  # not 0 if it is wrapped as a JP2 file
    right, bottom, left, top, channels, depth = struct.unpack_from(">4I16xHB", data, start + 8)
    return Codestream(
        "JPEG 2000", right - left, bottom - top, channels, (depth & 0x7F) + 1, start, signed=depth > 0x7F
    )


def _jpeg_xl(data: bytes, start: int) -> Codestream:
    """The size header and the start of the image's metadata, whose fields are packed from the lowest bit."""
    packed = int.from_bytes(data[start : start + 16], "little")

    def take(count: int) -> int:
        nonlocal packed
        packed, value = divmod(packed, 2**count)
        return value

    in_eights = take(1)

    def side() -> int:
        return 8 * (take(5) + 1) if in_eights else take((9, 13, 18, 30)[take(2)]) + 1

    height, shape = side(), take(3)
    width = height * _JPEG_XL_SHAPES[shape - 1][0] // _JPEG_XL_SHAPES[shape - 1][1] if shape else side()
    if take(1):  # the metadata's defaults
        bits = 8
    elif take(1):  # an orientation, and fields of varying length before the depth
        (width, height), bits = (height, width) if take(3) >= 4 else (width, height), 16
    else:
        is_float, choice = take(1), take(2)
        bits = 32 if is_float else (8, 10, 12, take(6) + 1)[choice]
    return Codestream("JPEG XL", width, height, 1, bits, start)
