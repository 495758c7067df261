"""The embeddings of a run as one NumPy array, written a row at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from hilum.reading.reading import Reading


def saving_embeddings(readings: Iterable[Reading], path: Path, films: int) -> Iterator[Reading]:
    """Pass the readings on, writing a float32 row for each: its embedding, or NaN if it has none."""
    with path.open("wb") as file:
        blank = _start(file, films, 0)
        for done, reading in enumerate(readings):
            if reading.embedding is not None and not blank:  # only now is the length of a row known
                blank = _start(file, films, reading.embedding.size)
                file.writelines([blank] * done)
            file.write(blank if reading.embedding is None else reading.embedding.astype("<f4").tobytes())
            yield reading


def _start(file: BinaryIO, rows: int, length: int) -> bytes:
    """Begin the file anew, and return a row of NaN."""
    file.seek(0)
    file.truncate()
    header = {"descr": "<f4", "fortran_order": False, "shape": (rows, length)}
    np.lib.format.write_array_header_1_0(file, header)
    return np.full(length, np.nan, "<f4").tobytes()
