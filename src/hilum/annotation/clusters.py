"""Grouping a teacher's overlapping boxes, and finding where most of a group overlap."""

import cv2
import numpy as np

from hilum.annotation.lung_field import SIZE
from hilum.geometry import bounds, box_area, box_intersection, box_slices
from hilum.reading.detections import Detections

_MIN_OVERLAP = (
    0.5  # the share of the smaller of two boxes that the other must cover, for them to be of one lesion
)
_MAX_CLUSTERS = 12


def clusters(found: Detections) -> list[Detections]:
    """The best box with all that overlap it well, then the best of the rest, and so on."""
    rest = found.picked(box_area(found.boxes) > 0).ranked()
    groups: list[Detections] = []
    while len(rest.scores) and len(groups) < _MAX_CLUSTERS:
        areas = box_area(rest.boxes)
        near = box_intersection(rest.boxes[:1], rest.boxes)[0] >= _MIN_OVERLAP * np.minimum(areas, areas[0])
        groups.append(rest.picked(near))
        rest = rest.picked(~near)
    return groups


def most_overlapped(boxes: np.ndarray, share: float) -> np.ndarray:
    """The area around the place that most boxes cover, as far as `share` of that many cover it."""
    depth = np.zeros((SIZE, SIZE), np.int16)
    for box in boxes.tolist():
        depth[box_slices(box)] += 1
    _, deepest, _, place = cv2.minMaxLoc(depth)
    area = (depth >= share * deepest).view(np.uint8)
    cv2.floodFill(area, None, place, 2)
    return bounds(area == 2)
