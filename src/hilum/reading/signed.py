"""PNG files that carry hilum's name, so that a later run tells them from a user's films and masks."""

import struct
import zlib
from pathlib import Path

import numpy as np

PICTURES = {"lungs": "masks", "opacity": "masks", "overlay": "overlays"}
"""What a run can write for each film, and the folder that it goes in."""


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


_HEADER_END = 33  # every PNG starts with 8 fixed bytes and an IHDR chunk of 25
_SIGNATURE = _chunk(b"tEXt", b"Software\0hilum read")
_ENDINGS = tuple(f".{kind}.png" for kind in PICTURES)


def picture_path(name: str, kind: str) -> str:
    """Where a film's picture lies in a run's folder, such as `masks/a.lungs.png`."""
    return f"{PICTURES[kind]}/{name}.{kind}.png"


def mask_png(mask: np.ndarray) -> bytes:
    """A boolean mask as a 1-bit PNG. Packing the bits here is four times as fast as OpenCV's encoder."""
    height, width = mask.shape
    rows = np.zeros((height, 1 + (width + 7) // 8), np.uint8)  # a row's first byte, 0, says it is unfiltered
    rows[:, 1:] = np.packbits(mask, axis=1)
    return (
        b"\x89PNG\r\n\x1a\n"
        + _chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0))
        + _chunk(b"IDAT", zlib.compress(rows.data, 1))
        + _chunk(b"IEND", b"")
    )


def write_signed(path: Path, png: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(png[:_HEADER_END] + _SIGNATURE + png[_HEADER_END:])


def is_signed(path: Path) -> bool:
    """Whether a file is a mask or an overlay that a run wrote."""
    if not path.name.endswith(_ENDINGS):
        return False
    try:
        with path.open("rb") as file:
            return file.read(_HEADER_END + len(_SIGNATURE))[_HEADER_END:] == _SIGNATURE
    except OSError:
        return False
