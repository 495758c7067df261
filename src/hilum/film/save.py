"""Writing masks and images, as PNG."""

import struct
import zlib
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from hilum.files import replacing


def save_mask(path: str | Path, mask: np.ndarray) -> None:
    """Write the non-zero pixels of `mask` as a 1-bit PNG."""
    _write(path, mask_png(mask))


def save_image(path: str | Path, pixels: np.ndarray, bits: Literal[8, 16] = 8) -> None:
    """Write pixels of 0 to 1, grey `(row, column)` or RGB `(row, column, 3)`, as a PNG."""
    levels = np.rint(pixels.clip(0, 1) * (2**bits - 1)).astype(f"uint{bits}")
    _write(path, cv2.imencode(".png", levels[..., ::-1] if levels.ndim == 3 else levels)[1].tobytes())


def mask_png(mask: np.ndarray) -> bytes:
    """A 1-bit PNG. The bits are packed here because that is most of Pillow's and OpenCV's time."""
    height, width = mask.shape
    rows = np.zeros((height, 1 + (width + 7) // 8), np.uint8)  # each starts with its filter type, 0
    rows[:, 1:] = np.packbits(mask.astype(bool, copy=False), axis=1)
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n"
        + header
        + png_chunk(b"IDAT", zlib.compress(rows.data, 1))
        + png_chunk(b"IEND", b"")
    )


def png_chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def _write(path: str | Path, png: bytes) -> None:
    with replacing(Path(path)) as staged:
        staged.write_bytes(png)
