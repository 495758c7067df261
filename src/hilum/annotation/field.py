"""The lung field as the rules see it: a small upright square, with its text, cables and devices found."""

from dataclasses import dataclass

import cv2
import numpy as np

from hilum.film import preprocess
from hilum.geometry import Frame, bounds, box_slices
from hilum.reading.lungs import Lungs

SIZE = 256
"""The side of the square, in whose pixels the rules give all boxes."""

_THIN, _THIN_STEP = 5, 0.16  # a letter or cable is narrower than this, and this much brighter than its ground
_WIDE, _WIDE_STEP, _METAL = 41, 0.3, 0.92  # the same for a device, and the brightness that it reaches
_SPECK = 6  # pixels


@dataclass(frozen=True)
class Field:
    """`pixels` run from 0 to 1. `density` is 0 for the film's clearest lung and 1 for its mediastinum."""

    pixels: np.ndarray
    sides: tuple[np.ndarray, ...]
    lungs: np.ndarray
    artefacts: np.ndarray
    clear: float
    solid: float

    @property
    def area(self) -> int:
        return np.count_nonzero(self.lungs)

    def density(self, box: np.ndarray) -> float:
        """How opaque the lung in a box is, leaving out whatever lies on it."""
        part = box_slices(box)
        lung = self.pixels[part][self.lungs[part] & ~self.artefacts[part]]
        level = float(np.median(lung)) if len(lung) else self.clear
        return (level - self.clear) / max(self.solid - self.clear, 0.05)


def field_of(pixels: np.ndarray, frame: Frame, lungs: Lungs) -> Field:
    """The field of a film whose lungs are not empty."""
    step = max(min(pixels.shape) // (2 * SIZE), 1)
    square = preprocess(pixels[::step, ::step], frame, SIZE)[0]
    sides = tuple(
        cv2.resize(side.view(np.uint8) * np.uint8(255), (SIZE, SIZE)) > 127 for side in lungs.sides.values()
    )
    both = sides[0] | sides[1]
    chest = box_slices(bounds(both))
    clear = float(np.percentile(square[both], 5))
    solid = float(np.percentile(square[chest][::2, ::2], 90))
    return Field(square, sides, both, find_artefacts(square), clear, solid)


def find_artefacts(pixels: np.ndarray) -> np.ndarray:
    """Text and cables, which are thin and stand out more than a rib, and devices, which are nearly white."""

    def standing_out(width: int) -> np.ndarray:
        return cv2.morphologyEx(pixels, cv2.MORPH_TOPHAT, np.ones((width, width), np.uint8))

    found = (standing_out(_THIN) > _THIN_STEP) | ((pixels > _METAL) & (standing_out(_WIDE) > _WIDE_STEP))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(found.view(np.uint8))
    return found & (stats[:, cv2.CC_STAT_AREA] >= _SPECK)[labels]
