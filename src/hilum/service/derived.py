"""A reading as the files in its film's folder, and back."""

from pathlib import Path

import cv2
import numpy as np

from hilum.film.save import mask_png
from hilum.reading import Reading

READING = "reading.json"
_HEAT_SIDE = 256  # the map comes from a far coarser grid


def result_name(kind: str) -> str:
    """The file of a DICOM result, which is kept until it has been delivered."""
    return f"{kind}.dcm"


def reading_files(reading: Reading) -> dict[str, bytes]:
    """The contents of each file, by its name."""
    masks = reading.mask_arrays
    files = {f"{kind}.png": mask_png(mask) for kind, mask in masks.items()}
    if reading.heat is not None:
        small = cv2.resize(reading.heat, (_HEAT_SIDE, _HEAT_SIDE))
        files["heat.png"] = cv2.imencode(".png", small)[1].tobytes()
    named = reading.model_copy(update={"masks": {kind: f"{kind}.png" for kind in masks} or None})
    return files | {READING: named.to_json().encode()}


def stored_reading(folder: Path, arrays: bool) -> Reading:
    reading = Reading.model_validate_json((folder / READING).read_bytes())
    if not (arrays and reading.width and reading.height):
        return reading
    masks = {kind: _grey(folder / name) > 0 for kind, name in (reading.masks or {}).items()}
    found: dict[str, object] = {"mask_arrays": masks}
    if reading.explanation:
        found["heat"] = cv2.resize(_grey(folder / "heat.png"), (reading.width, reading.height))
    return reading.model_copy(update=found)


def _grey(path: Path) -> np.ndarray:
    return np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE))
