"""How much of the lungs is opaque, and where a lesion lies."""

import math
from typing import Literal

import cv2
import numpy as np

from hilum.geometry import box_slices
from hilum.reading.lungs import LEVELS, Lungs
from hilum.reading.reading import Level, Severity, Side


def severity(opacity: np.ndarray, lungs: Lungs) -> Severity:
    """Geographic extent gives each lung 0 if clear, and 1 to 4 for each quarter of it begun."""
    by_lung = {side: _share(opacity, lung) for side, lung in lungs.sides.items()}
    return Severity(
        extent=sum(math.ceil(4 * share) for share in by_lung.values()),
        involved=_share(opacity, lungs.mask),
        lungs=by_lung,
        zones={
            f"{side}_{level}": _share(opacity[rows], lung[rows])
            for side, lung in lungs.sides.items()
            for level, rows in lungs.zones(side).items()
        },
    )


def _share(opacity: np.ndarray, part: np.ndarray) -> float:
    return round(int((opacity & part).sum()) / max(int(part.sum()), 1), 3)


def locate(box: np.ndarray, lungs: Lungs) -> tuple[Side, Level, Literal["peripheral", "central"]]:
    """The side, zone and place of the lung inside a box that touches it, in the pixels of the lungs' mask.

    A lesion is peripheral if its middle lies in the outer half of the lung's width at that height.
    """
    rows, columns = box_slices(box)
    side = max(lungs.sides, key=lambda side: np.count_nonzero(lungs.sides[side][rows, columns]))
    lung = lungs.sides[side]
    moments = cv2.moments(lung[rows, columns].astype(np.uint8), binaryImage=True)
    x = columns.start + moments["m10"] / moments["m00"]
    y = rows.start + moments["m01"] / moments["m00"]
    level = LEVELS[sum(y >= zone.stop for zone in list(lungs.zones(side).values())[:2])]
    middle = np.average(np.arange(lung.shape[1]), weights=lung[rows].sum(0))
    outwards = middle - x if side == "right" else x - middle
    return side, level, "peripheral" if outwards >= 0 else "central"
