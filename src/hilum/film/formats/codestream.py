"""What a JPEG, JPEG-LS or JPEG 2000 codestream says of itself, before it is decoded."""

import re
import struct
from dataclasses import dataclass

from hilum.film.film import FilmError, check_size

JPEG_LS = 0xF7
_FRAME_MARKERS = {*range(0xC0, 0xD0), JPEG_LS} - {0xC4, 0xC8, 0xCC}
_SCAN = 0xDA
_END = b"\xff\xd9"
_MARKER = re.compile(rb"\xff([^\x00\xff])")


@dataclass(frozen=True)
class Codestream:
    """`process` is a JPEG's start-of-frame marker, and None for JPEG 2000. Pixels begin at `start`."""

    width: int
    height: int
    channels: int
    bits: int
    process: int | None
    start: int
    signed: bool = False

    def __post_init__(self) -> None:
        check_size(self.width, self.height)

    def check_whole(self, data: bytes) -> None:
        """Most decoders fill in what is missing, and would give half a film."""
        if data.rfind(_END) < self.start:
            raise FilmError("the compressed image is cut short")


def describe(data: bytes) -> Codestream:
    return _jpeg(data) if data.startswith(b"\xff\xd8") else _jpeg_2000(data)


def _jpeg(data: bytes) -> Codestream:
    position, frame = 2, None
    while found := _MARKER.search(data, position):
        marker, position = found[1][0], found.end()
        if marker in _FRAME_MARKERS and not frame:
            bits, height, width, channels = struct.unpack_from(">BHHB", data, position + 2)
            frame = width, height, channels, bits, marker
        if marker == _SCAN and frame:
            return Codestream(*frame, position)
        position += int.from_bytes(data[position : position + 2])
    raise ValueError("no frame and scan")


def _jpeg_2000(data: bytes) -> Codestream:
    start = data.index(b"\xff\x4f\xff\x51")  # not 0 if it is wrapped as a JP2 file
    right, bottom, left, top, channels, depth = struct.unpack_from(">4I16xHB", data, start + 8)
    return Codestream(
        right - left, bottom - top, channels, (depth & 0x7F) + 1, None, start, signed=depth > 0x7F
    )
