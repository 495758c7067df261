"""A film and its lung masks, upright and resized to the small square on which the rules work."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from hilum.annotation.artefacts import find_artefacts
from hilum.film import preprocess
from hilum.geometry import Frame, bounds, box_slices
from hilum.reading.lungs import Lungs

SIZE = 256
"""The side of the square, in whose pixels the rules give all boxes."""


@dataclass(frozen=True)
class LungField:
    """`clear` is the grey of the film's clearest lung, and `solid` that of the tissue around the lungs."""

    pixels: np.ndarray
    sides: tuple[np.ndarray, ...]
    lungs: np.ndarray
    clear: float
    solid: float

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.lungs))

    @cached_property
    def height(self) -> float:
        _, top, _, bottom = bounds(self.lungs)
        return float(bottom - top)

    @cached_property
    def artefacts(self) -> np.ndarray:
        """The mask of text, cables and devices."""
        return find_artefacts(self.pixels, self.lungs)

    def density(self, box: np.ndarray) -> float:
        """How opaque the lung in a box is, whatever the exposure: 0 if clear, and 1 if solid."""
        part = box_slices(box)
        level = float(np.median(self.pixels[part][self.lungs[part]]))
        return (level - self.clear) / max(self.solid - self.clear, 0.05)


def find_lung_field(pixels: np.ndarray, frame: Frame, lungs: Lungs) -> LungField:
    """The lung field of a film. Its lung mask must not be empty."""
    step = max(min(pixels.shape) // (2 * SIZE), 1)
    square = preprocess(pixels[::step, ::step], frame, SIZE)[0]
    sides = tuple(
        cv2.resize(side.view(np.uint8) * np.uint8(255), (SIZE, SIZE)) > 127 for side in lungs.sides.values()
    )
    both = sides[0] | sides[1]
    clear = float(np.percentile(square[both][::3], 5))
    solid = float(np.percentile(square[box_slices(bounds(both))][::2, ::2], 90))
    return LungField(square, sides, both, clear, solid)
