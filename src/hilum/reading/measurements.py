"""Measurements, each a function of anatomy masks in the upright frame."""

import numpy as np

from hilum.geometry import Frame, bounds
from hilum.reading.lungs import Lungs
from hilum.reading.reading import Corners, Measurements

_PLAUSIBLE = (0.25, 0.9)  # a ratio outside this range comes from a mask that has failed


def cardiothoracic_ratio(
    heart: np.ndarray, lungs: Lungs, frame: Frame, view: str | None
) -> Measurements | None:
    """The heart's greatest width over that of both lungs, or None without a heart and two lungs."""
    if not heart.any() or not all(map(np.any, lungs.sides.values())):
        return None
    heart_line, chest_line = _widest(heart), _widest(lungs.mask)
    ratio = (heart_line[2] - heart_line[0]) / (chest_line[2] - chest_line[0])
    if not _PLAUSIBLE[0] < ratio < _PLAUSIBLE[1]:
        return None
    # The chest's line lies lower, so that the two are not drawn over each other.
    chest_line[1::2] = max(chest_line[1], heart_line[1] + 0.04)
    return Measurements(
        ctr=round(ratio, 3),
        ctr_magnified=(view or "").upper().startswith("AP"),
        heart_line=_on_film(heart_line, frame),
        chest_line=_on_film(chest_line.clip(0, 1), frame),
    )


def _widest(mask: np.ndarray) -> np.ndarray:
    """A level line, from 0 to 1, between a mask's outermost columns, at the height where it reaches them."""
    start, _, end, _ = bounds(mask).astype(int)
    height = np.mean([np.flatnonzero(mask[:, column]).mean() + 0.5 for column in (start, end - 1)])
    return np.array([start, height, end, height]) / len(mask)


def _on_film(line: np.ndarray, frame: Frame) -> Corners:
    x0, y0, x1, y1 = frame.put_boxes(line[None])[0].round(1).tolist()
    return x0, y0, x1, y1
