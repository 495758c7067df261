"""Boxes that cannot be right. Most come from the wrong scale, or from the wrong film."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from hilum.data import Box, Row
from hilum.evaluation.audit.labels import class_of
from hilum.evaluation.audit.survey import Surveyed
from hilum.geometry import box_area
from hilum.vocabulary import LUNGS, PNEUMONIA, finding_name, finding_spec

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


@dataclass(frozen=True)
class Contradiction:
    """A film that has a box of a `finding` which its own row says that it lacks."""

    file: str
    finding: str


def boxes_in(row: Row) -> list[tuple[str, Box]]:
    """All of a row's boxes, each with its finding."""
    others = [(finding_name(box.type), box) for box in row.finding_boxes]
    return [*((PNEUMONIA, box) for box in row.boxes or ()), *others]


def lies_in_lungs(finding: str) -> bool:
    """Whether a box of the finding is stray outside the lungs; an effusion or a drain may well lie there."""
    return finding_spec(finding).region == LUNGS


def contradictions(film: Surveyed) -> list[Contradiction]:
    boxed = dict.fromkeys((finding, row) for row in film.rows for finding, _ in boxes_in(row))
    absent = dict.fromkeys(finding for finding, row in boxed if class_of(row, finding) in ("0", "no"))
    return [Contradiction(film.row.file, finding) for finding in absent]


def stray_boxes(film: Surveyed) -> Iterator[StrayBox]:
    if film.size is None:
        return
    for finding, box in dict.fromkeys(each for row in film.rows for each in boxes_in(row)):
        corners = np.array(box[:4]) / np.tile(film.size, 2)
        if corners.min() < -OVERHANG or corners.max() > 1 + OVERHANG:
            inside = box_area(corners.clip(0, 1)) / box_area(corners)
            yield StrayBox(film.row.file, box[:4], box.type, "film", round(float(inside), 3))
        elif film.hull is None or not lies_in_lungs(finding):
            continue
        elif (inside := _share_within(corners, film.hull)) < MIN_IN_LUNGS:
            yield StrayBox(film.row.file, box[:4], box.type, "lungs", round(inside, 3))


def _share_within(corners: np.ndarray, hull: np.ndarray) -> float:
    """Draw the hull on a raster that just covers the box."""
    side = 64
    points = (hull - corners[:2]) / (corners[2:] - corners[:2]).clip(1e-3) * side - 0.5
    return float(
        cv2.fillConvexPoly(np.zeros((side, side), np.uint8), np.rint(points).astype(np.int32), 1).mean()
    )
