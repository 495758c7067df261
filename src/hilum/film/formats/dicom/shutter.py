"""The parts of a DICOM image that are not to be shown: padding, and what lies behind its shutters."""

from collections.abc import Iterator

import cv2
import numpy as np
from pydicom import Dataset

from hilum.film.formats.dicom.header import code, numbers

_LEAST_VISIBLE = 0.01  # a shutter or padding that leaves less of the image is a fault in the header
_FAR = 2**17  # beyond any image


def visible_area(stored: np.ndarray, header: Dataset) -> np.ndarray | None:
    """True where the image is to be shown; None if that is everywhere."""
    visible = None
    for area in (*_unpadded(stored, header), *_openings(stored.shape[0], stored.shape[1], header)):
        both = area if visible is None else area & visible
        if np.count_nonzero(both) >= _LEAST_VISIBLE * both.size:
            visible = both
    return visible


def _unpadded(stored: np.ndarray, header: Dataset) -> Iterator[np.ndarray]:
    if stored.ndim == 2 and (value := numbers(header, "PixelPaddingValue")):
        # The cast mends a signed value that was written as unsigned.
        ends = np.array(value + numbers(header, "PixelPaddingRangeLimit"), np.int64).astype(stored.dtype)
        yield (stored < ends.min()) | (stored > ends.max())


def _openings(rows: int, columns: int, header: Dataset) -> Iterator[np.ndarray]:
    """The inside of each shutter. DICOM counts from 1, and gives a point's row before its column."""
    shapes = code(header, "ShutterShape")
    if not shapes:
        return
    row, column = np.ogrid[1 : rows + 1, 1 : columns + 1]
    sides = ("LeftVertical", "RightVertical", "UpperHorizontal", "LowerHorizontal")
    edges = [edge for side in sides for edge in numbers(header, f"Shutter{side}Edge")]
    if "RECTANGULAR" in shapes and len(edges) == 4:
        left, right, top, bottom = edges
        yield ((column >= left) & (column <= right)) & ((row >= top) & (row <= bottom))
    circle = numbers(header, "CenterOfCircularShutter") + numbers(header, "RadiusOfCircularShutter")
    if "CIRCULAR" in shapes and len(circle) == 3:
        y, x, radius = np.clip(circle, -_FAR, _FAR)
        yield (column - x) ** 2 <= radius**2 - (row - y) ** 2
    vertices = numbers(header, "VerticesOfThePolygonalShutter")
    if "POLYGONAL" in shapes and len(vertices) >= 6 and len(vertices) % 2 == 0:
        points = np.clip(vertices, -_FAR, _FAR).astype(np.int32).reshape(-1, 2)[:, ::-1] - 1
        yield cv2.fillPoly(np.zeros((rows, columns), np.uint8), [points], 1).view(bool)
