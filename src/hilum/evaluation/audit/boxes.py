"""Boxes that cannot be lesions of the lungs. Most come from the wrong scale, or from the wrong film."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from hilum.evaluation.audit.survey import Surveyed
from hilum.geometry import box_area

OVERHANG = 0.01  # of the film's side, which rounding explains
MIN_IN_LUNGS = 0.25


@dataclass(frozen=True)
class StrayBox:
    """`inside` is the share of the box that lies within what it is `outside` of."""

    file: str
    box: tuple[float, float, float, float]
    type: str
    outside: Literal["film", "lungs"]
    inside: float


def stray_boxes(film: Surveyed) -> Iterator[StrayBox]:
    if film.size is None:
        return
    for box in dict.fromkeys(box for row in film.rows for box in row.boxes or ()):
        corners = np.array(box[:4]) / np.tile(film.size, 2)
        if corners.min() < -OVERHANG or corners.max() > 1 + OVERHANG:
            inside = box_area(corners.clip(0, 1)) / box_area(corners)
            yield StrayBox(film.row.file, box[:4], box.type, "film", round(float(inside), 3))
        elif film.hull is not None and (inside := _share_within(corners, film.hull)) < MIN_IN_LUNGS:
            yield StrayBox(film.row.file, box[:4], box.type, "lungs", round(inside, 3))


def _share_within(corners: np.ndarray, hull: np.ndarray) -> float:
    """Draw the hull on a raster that just covers the box."""
    side = 64
    points = (hull - corners[:2]) / (corners[2:] - corners[:2]).clip(1e-3) * side - 0.5
    return float(
        cv2.fillConvexPoly(np.zeros((side, side), np.uint8), np.rint(points).astype(np.int32), 1).mean()
    )
