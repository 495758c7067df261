"""Telling whether a file has changed since it was read."""

import zlib
from pathlib import Path


def checksum(path: Path) -> str:
    """The CRC-32 of a file, in hex. It guards against accidents, and costs far less than a hash."""
    value = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            value = zlib.crc32(block, value)
    return f"{value:08x}"
