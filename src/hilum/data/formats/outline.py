"""Polygons and run-length codes, and the masks that they draw."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from hilum.data.box import FAR
from hilum.film.film import check_size

_AT_ONCE = 2**20  # pairs of a row and an edge, which bounds the memory for any polygon


@dataclass(frozen=True)
class Polygons:
    """One or more rings, each (n, 2) as `x, y`."""

    rings: Sequence[np.ndarray]

    def bounds(self) -> tuple[float, float, float, float]:
        points = np.concatenate(self.rings)
        return (*points.min(axis=0).tolist(), *points.max(axis=0).tolist())

    def is_rectangle(self) -> bool:
        """Whether it only repeats its box, as tools write for a box, and so tells nothing of a shape."""
        x0, y0, x1, y1 = self.bounds()
        corners = {(x0, y0), (x1, y0), (x1, y1), (x0, y1)}
        return len(self.rings) == 1 and set(map(tuple, self.rings[0].tolist())) == corners

    def draw(self, mask: np.ndarray, scale: tuple[float, float]) -> None:
        for ring in self.rings:
            _fill(mask, ring * scale)


def _fill(mask: np.ndarray, ring: np.ndarray) -> None:
    """Set the pixels whose centres are inside. OpenCV's fill adds the edge, which swells small lesions."""
    (left, top), (right, bottom) = np.clip(np.rint([ring.min(0), ring.max(0)]), 0, mask.shape[::-1]).astype(
        int
    )
    (x0, y0), (x1, y1) = ring.T, np.roll(ring, 1, axis=0).T
    flips = np.zeros((bottom - top, right - left + 1), np.uint8)
    band = max(_AT_ONCE // len(ring), 1)
    for first in range(top, bottom, band):
        centres = np.arange(first, min(first + band, bottom)) + 0.5
        row, edge = np.nonzero((y0 <= centres[:, None]) != (y1 <= centres[:, None]))
        crossing = x0[edge] + (centres[row] - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
        column = np.rint(crossing).clip(left, right).astype(int)
        np.bitwise_xor.at(flips, (row + first - top, column - left), 1)
    mask[top:bottom, left:right] |= np.bitwise_xor.accumulate(flips, axis=1)[:, :-1]


@dataclass(frozen=True)
class Runs:
    """COCO's run-length code: the lengths of runs outside and inside in turn, column by column."""

    width: int
    height: int
    counts: Sequence[int]

    def __post_init__(self) -> None:
        if not all(type(number) is int for number in (self.width, self.height, *self.counts)):
            raise ValueError("its size and run lengths are not whole numbers")
        check_size(self.width, self.height)
        if min(self.counts) < 0 or sum(self.counts) != self.width * self.height:
            raise ValueError(f"its run lengths do not fill {self.width} × {self.height} pixels")

    def bounds(self) -> tuple[float, float, float, float]:
        ends, lengths = np.cumsum(self.counts)[1::2], np.array(self.counts[1::2])
        ends, lengths = ends[lengths > 0], lengths[lengths > 0]
        if not len(ends):
            return 0, 0, 0, 0
        (left, top), (right, bottom) = (np.divmod(place, self.height) for place in (ends - lengths, ends - 1))
        rows = (0, self.height) if (left != right).any() else (int(top.min()), int(bottom.max()) + 1)
        return int(left[0]), rows[0], int(right[-1]) + 1, rows[1]

    def draw(self, mask: np.ndarray, scale: tuple[float, float]) -> None:
        mask |= cv2.resize(self._pixels(), mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)

    def _pixels(self) -> np.ndarray:
        inside = (np.arange(len(self.counts)) % 2).astype(np.uint8)
        return np.ascontiguousarray(np.repeat(inside, self.counts).reshape(self.width, self.height).T)


Outline = Polygons | Runs


def polygons(rings: Iterable[Sequence[float] | np.ndarray]) -> Polygons | None:
    """Polygons from lists of `x, y, x, y...`; None if no ring has three points."""
    points = [np.asarray(ring, float).reshape(-1, 2) for ring in rings]
    for ring in points:
        check_points(ring)
    points = [ring for ring in points if len(ring) >= 3]
    return Polygons(points) if points else None


def check_points(coordinates: np.ndarray) -> None:
    if not (np.abs(coordinates) < FAR).all():
        raise ValueError("a shape has a point that is not a number, or is far beyond any film")


def unpack_counts(text: str) -> list[int]:
    """Run lengths from COCO's packed text: signed five-bit groups, each from the run two before it."""
    counts: list[int] = []
    value = shift = 0
    for character in text:
        group = ord(character) - 48
        value |= (group & 0b11111) << shift
        shift += 5
        if shift > 64:
            raise ValueError("its run lengths are not in COCO's code")
        if not group & 0b100000:
            if group & 0b10000:
                value -= 1 << shift
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts


def draw_mask(outlines: Iterable[Outline], size: tuple[int, int], scale: tuple[float, float]) -> np.ndarray:
    """The union of outlines, multiplied by `scale`, on a film of `size`."""
    mask = np.zeros(size[::-1], np.uint8)
    for outline in outlines:
        outline.draw(mask, scale)
    return mask
