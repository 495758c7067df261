"""Telling whether a file has changed since it was read."""

import zlib
from io import BytesIO
from pathlib import Path


def checksum(file: Path | bytes) -> str:
    """The CRC-32 of a file, in hex. It guards against accidents, and costs far less than a hash."""
    value = 0
    with BytesIO(file) if isinstance(file, bytes) else file.open("rb") as stream:
        while block := stream.read(2**20):
            value = zlib.crc32(block, value)
    return f"{value:08x}"
