"""The embeddings of a run as one NumPy array, written a row at a time."""

from pathlib import Path

import numpy as np

from hilum.workflows.read.journal import Journal

FLOAT = "<f4"


def write_embeddings(path: Path, journal: Journal, films: int) -> None:
    """Write a row for each film: its embedding, or NaN if it has none."""
    first = next((record.embedding for record in journal if record.embedding), b"")
    blank = np.full_like(np.frombuffer(first, FLOAT), np.nan)
    with path.open("wb") as file:
        header = {"descr": FLOAT, "fortran_order": False, "shape": (films, blank.size)}
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines(record.embedding or blank.tobytes() for record in journal)
