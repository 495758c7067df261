"""A run's folder: what it may replace there, and the names of its pictures."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from hilum.data.inputs import Inputs
from hilum.errors import HilumError
from hilum.files import need_folder
from hilum.film.names import output_names
from hilum.film.provenance import PICTURES, UNFINISHED, is_signed, picture_path, write_signed
from hilum.film.save import mask_png
from hilum.reading.reading import READINGS, Reading

EARLIER = "earlier-readings.jsonl"
"""In an unfinished run's folder from the moment that its files begin to move into place."""

_STARTS = {
    READINGS: rb'\{"format":',
    "report.html": rb"<!DOCTYPE html>.*<title>Chest film readings",
    "readings.csv": rb"source,status,reason,",
    "embeddings.npy": rb"\x93NUMPY",
    "coco-results.json": rb'\[\r?\n(\{"image_id"|\])',
    "submission.csv": rb"id,PredictionString\r",
}
"""How each result begins, so that a user's file of its name is known even beside an earlier run."""


def check_folder(out: Path, files: Iterable[str], inputs: Inputs) -> None:
    """Refuse, before any work, a folder in which `files` would replace what is the user's."""
    for folder in (out, *(out / name for name in PICTURES.values())):
        need_folder(folder)
    has_run = (out / READINGS).exists() or any(out.glob(f"{UNFINISHED}*/{EARLIER}"))
    for path in (out / name for name in files):
        if path in inputs:
            raise HilumError(f"the results would replace the input {path}; choose another --out")
        if path.is_dir() or (path.exists() and not (has_run and _begins_as_result(path))):
            raise HilumError(f"{path} is in the way, and is not from an earlier run; choose another --out")


def _begins_as_result(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(4096)
    return not start or bool(re.match(_STARTS[path.name], start, re.DOTALL))


def free_names(out: Path, inputs: Inputs) -> Iterator[str]:
    """A name for each film under which its pictures replace nothing but those of an earlier run."""
    kinds = [kind for kind, folder in PICTURES.items() if (out / folder).exists()]

    def is_free(name: str) -> bool:
        paths = (out / picture_path(name, kind) for kind in kinds)
        return all(is_signed(path) and path not in inputs for path in paths if os.path.lexists(path))

    return output_names((film.path for film in inputs.films), is_free)


def save_masks(reading: Reading, folder: Path, name: str) -> Reading:
    """Write a reading's masks, and return the reading with their paths."""
    paths = {}
    for kind, mask in reading.mask_arrays.items():
        paths[kind] = picture_path(name, kind)
        write_signed(folder / paths[kind], mask_png(mask))
    return reading.model_copy(update={"masks": paths or None})
