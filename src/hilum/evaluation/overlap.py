"""How far two masks of a film overlap."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from hilum.errors import HilumError
from hilum.film import FilmError, load_mask
from hilum.geometry import box_slices, resize


class Overlap(NamedTuple):
    """Areas as shares of the film, so that films of all sizes count alike."""

    both: float
    true: float
    found: float

    @property
    def dice(self) -> float:
        return 2 * self.both / (self.true + self.found) if self.true or self.found else np.nan


def open_mask(path: Path) -> np.ndarray:
    try:
        return load_mask(path)
    except FilmError as error:
        raise HilumError(f"the mask {path}: {error}") from error


def overlap(truth: np.ndarray, found: np.ndarray) -> Overlap:
    """Compare boolean masks at the size of the true one, which is never resampled."""
    if found.shape != truth.shape:
        found = resize(found.astype(np.uint8) * 255, truth.shape[1], truth.shape[0]) > 127
    return Overlap(*(np.count_nonzero(mask) / truth.size for mask in (truth & found, truth, found)))


def boxes_touched(mask: np.ndarray, corners: np.ndarray, width: int | None, height: int | None) -> int:
    """How many boxes, in the pixels of a film of this size, hold some of the mask."""
    scale = np.tile([mask.shape[1] / (width or mask.shape[1]), mask.shape[0] / (height or mask.shape[0])], 2)
    return sum(bool(mask[box_slices(box)].any()) for box in corners * scale)
