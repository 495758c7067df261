"""Grouping a teacher's overlapping boxes, and finding where most of a group overlap."""

import cv2
import numpy as np

from hilum.annotation.lung_field import SIZE
from hilum.geometry import bounds, box_area, box_intersection, box_slices
from hilum.reading.detections import Detections

_MIN_OVERLAP = 0.5  # two boxes are of one lesion if their intersection is this share of the smaller
_MAX_CLUSTERS = 12


def clusters(found: Detections) -> list[Detections]:
    """Greedy clustering: the best box and all that overlap it, then the same among the remaining boxes."""
    rest = found.picked(box_area(found.boxes) > 0).ranked()
    groups: list[Detections] = []
    while len(rest.scores) and len(groups) < _MAX_CLUSTERS:
        areas = box_area(rest.boxes)
        near = box_intersection(rest.boxes[:1], rest.boxes)[0] >= _MIN_OVERLAP * np.minimum(areas, areas[0])
        groups.append(rest.picked(near))
        rest = rest.picked(~near)
    return groups


def most_overlapped(boxes: np.ndarray, share: float) -> np.ndarray:
    """The bounding box of the region where the count of overlapping boxes is at least `share` of its peak."""
    depth = np.zeros((SIZE, SIZE), np.int16)
    for box in boxes.tolist():
        depth[box_slices(box)] += 1
    _, deepest, _, place = cv2.minMaxLoc(depth)
    area = (depth >= share * deepest).view(np.uint8)
    cv2.floodFill(area, None, place, 2)
    return bounds(area == 2)
