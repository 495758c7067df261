"""Cutting a box down: to another box, to the lungs, to a sixth of their area, and clear of artefacts."""

import math

import cv2
import numpy as np

from hilum.annotation.lung_field import LungField
from hilum.geometry import bounds, box_area, box_slices

_MIN_LUNG = 0.005  # the share of the lung field that a box must hold
_SLIVER = 0.25  # a box's part in one lung is dropped if it is under this share of its part in the other
_MIN_KEPT = 0.6  # the share of a box's lung that must be left when it is cut clear of artefacts


def intersection(box: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The box that two have in common. It has no area if they do not meet."""
    return np.concatenate([np.maximum(box[:2], other[:2]), np.minimum(box[2:], other[2:])])


def within_lungs(box: np.ndarray, field: LungField, margin: float = 0) -> dict[int, np.ndarray]:
    """The box cut to each lung that it overlaps, by that lung's index in `field.sides`.

    Each part may reach past its lung by `margin`, a share of the lungs' height.
    """
    rows, columns = box_slices(box)
    held = [side[rows, columns] for side in field.sides]
    counts = [np.count_nonzero(lung) for lung in held]
    minimum = max(_MIN_LUNG * field.area, _SLIVER * max(counts), 1)
    offset = np.tile([columns.start, rows.start], 2) + margin * field.height * np.array([-1, -1, 1, 1])
    return {
        side: intersection(box, bounds(lung) + offset)
        for side, lung in enumerate(held)
        if counts[side] >= minimum
    }


def split(box: np.ndarray, max_area: float) -> list[np.ndarray]:
    """Cut a box into a grid of few equal pieces, each of at most `max_area` and roughly square."""
    count = math.ceil(box_area(box) / max_area)
    width, height = box[2:] - box[:2]
    few = max(int(math.sqrt(count * min(width, height) / max(width, height))), 1)
    many = math.ceil(count / few)
    columns, rows = (many, few) if width > height else (few, many)
    xs, ys = np.linspace(box[0], box[2], columns + 1), np.linspace(box[1], box[3], rows + 1)
    return [np.array([xs[x], ys[y], xs[x + 1], ys[y + 1]]) for y in range(rows) for x in range(columns)]


def off_artefacts(box: np.ndarray, field: LungField) -> np.ndarray:
    """Move a side of the box past each artefact in it, the largest first, if most of its lung is left."""
    rows, columns = box_slices(box)
    _, _, stats, _ = cv2.connectedComponentsWithStats(field.artefacts[rows, columns].astype(np.uint8))
    minimum = _MIN_KEPT * _lung_in(box, field)
    for x, y, width, height, _ in sorted(stats[1:].tolist(), key=lambda piece: -piece[cv2.CC_STAT_AREA]):
        artefact = intersection(box, np.add([x, y, x + width, y + height], [columns.start, rows.start] * 2))
        if box_area(artefact):
            beside = np.where(np.eye(4, dtype=bool), np.roll(artefact, 2), box)
            lung = [_lung_in(each, field) if box_area(each) else 0 for each in beside]
            box = beside[np.argmax(lung)] if max(lung) >= minimum else box
    return box


def _lung_in(box: np.ndarray, field: LungField) -> int:
    return int(np.count_nonzero(field.lungs[box_slices(box)]))
