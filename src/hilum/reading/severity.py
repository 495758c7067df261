"""How much of the lungs is opaque."""

import math

import numpy as np

from hilum.reading.lungs import Lungs
from hilum.reading.reading import Severity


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
