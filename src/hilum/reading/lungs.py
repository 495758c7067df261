"""The two lungs, from the network's mask of them."""

from dataclasses import dataclass

import cv2
import numpy as np

from hilum.geometry import pieces
from hilum.reading.reading import Level, Side

LEVELS: tuple[Level, ...] = ("upper", "middle", "lower")

_FINE = 160  # pixels a side; smoothing a coarser mask would cut off the tips of the lungs
_SPECK = 0.08  # a piece under this share of the largest one is no lung
_APART = 0.15  # the centres of two lungs lie at least this share of the film's width apart
_HEART = (0.5, 0.85)  # from and to what share of the lungs' height it lies between them
_LEAST_SHIFT = 0.02  # the heart's shift as a share of the chest's width; the median film has 0.06


@dataclass(frozen=True)
class Lungs:
    """Masks in the upright frame. `soft` is the probability; either of `sides` may be empty."""

    soft: np.ndarray
    mask: np.ndarray
    sides: dict[Side, np.ndarray]

    def zones(self, side: Side) -> dict[Level, slice]:
        """The rows of the thirds of a lung's height."""
        rows = np.flatnonzero(self.sides[side].any(1))
        edges = np.linspace(rows[0], rows[-1] + 1, 4).round().astype(int) if len(rows) else np.zeros(4, int)
        return {level: slice(edges[third], edges[third + 1]) for third, level in enumerate(LEVELS)}

    def heart_lies_as_usual(self) -> bool:
        """Whether the gap between the lungs is clearly on the patient's left of their middle."""
        lungs = self.sides["right"], self.sides["left"]
        rows = np.flatnonzero(lungs[0].any(1) & lungs[1].any(1))
        rows = rows[slice(*(int(share * len(rows)) for share in _HEART))]
        start, gap_end = (lung[rows].argmax(1) for lung in lungs)
        gap_start, end = (lung.shape[1] - lung[rows, ::-1].argmax(1) for lung in lungs)
        shifts = (gap_start + gap_end - start - end) / 2 / np.maximum(end - start, 1)
        return bool(shifts.sum() > _LEAST_SHIFT * len(rows))


def find_lungs(probability: np.ndarray) -> Lungs:
    """Smooth edges, drop specks, and tell the lungs apart: the patient's right is on the image's left."""
    if len(probability) >= _FINE:
        probability = cv2.medianBlur(probability.astype(np.float32), 5)
    found = pieces(probability > 0.5)
    found = [piece for piece in found if piece.sum() >= _SPECK * found[0].sum()]
    mask = np.any([np.zeros(probability.shape, bool), *found], 0)
    before_midline = np.arange(mask.shape[1]) < _midline(mask, found)
    right = np.zeros_like(mask)
    for piece in found:
        share = piece[:, before_midline].sum() / piece.sum()
        right |= piece if share > 0.8 else piece & before_midline & (share > 0.2)
    soft = probability * cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8))
    return Lungs(soft, mask, {"right": right, "left": mask & ~right})


def _midline(mask: np.ndarray, found: list[np.ndarray]) -> float:
    """Halfway between two lungs; where one is seen, or both as one piece, the middle of the film."""
    centres = [np.nonzero(piece)[1].mean() for piece in found]
    if centres and np.ptp(centres) > _APART * mask.shape[1]:
        return float(min(centres) + max(centres)) / 2
    return mask.shape[1] / 2
