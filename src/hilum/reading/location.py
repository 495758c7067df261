"""Where a lesion lies, by the lungs."""

from typing import Literal, NamedTuple

import cv2
import numpy as np

from hilum.geometry import bounds, box_slices
from hilum.reading.lungs import LEVELS, Lungs
from hilum.reading.reading import Level, Side

_ASTRIDE = 0.2  # a box with this share of its width on each side of the midline has no side


class Location(NamedTuple):
    side: Side | None = None
    zone: Level | None = None
    place: Literal["peripheral", "central"] | None = None


def locate_in_lungs(box: np.ndarray, lungs: Lungs) -> Location:
    """The location of the lung inside a box that touches it, in the pixels of the lungs' mask.

    A lesion is peripheral if its middle lies in the outer half of the lung's width at that height.
    """
    rows, columns = box_slices(box)
    side = max(lungs.sides, key=lambda side: np.count_nonzero(lungs.sides[side][rows, columns]))
    lung = lungs.sides[side]
    moments = cv2.moments(lung[rows, columns].astype(np.uint8), binaryImage=True)
    x = columns.start + moments["m10"] / moments["m00"]
    y = rows.start + moments["m01"] / moments["m00"]
    middle = np.average(np.arange(lung.shape[1]), weights=lung[rows].sum(0))
    outwards = middle - x if side == "right" else x - middle
    return Location(side, _zone(y, side, lungs), "peripheral" if outwards >= 0 else "central")


def locate_in_chest(box: np.ndarray, lungs: Lungs) -> Location:
    """The side of the chest on which a box lies, and the zone that is level with its centre."""
    if not lungs.mask.any():
        return Location()
    start, _, end, _ = bounds(lungs.mask)
    midline = (start + end) / 2 if all(map(np.any, lungs.sides.values())) else lungs.mask.shape[1] / 2
    on_right = (midline - box[0]) / max(box[2] - box[0], 1e-9)
    if _ASTRIDE < on_right < 1 - _ASTRIDE:
        return Location()
    side: Side = "right" if on_right > 0.5 else "left"
    return Location(side, _zone((box[1] + box[3]) / 2, side, lungs) if lungs.sides[side].any() else None)


def _zone(y: float, side: Side, lungs: Lungs) -> Level:
    return LEVELS[sum(y >= zone.stop for zone in list(lungs.zones(side).values())[:2])]
