"""Films that are stored as their mirror image, with the patient's left on the left."""

import numpy as np

from hilum.geometry import Frame

_HEART = (0.5, 0.85)  # from and to what share of the lungs' height it lies between them
_PLAINLY = 0.02  # of the chest's width; the median film has 0.06


class MirroredFrame(Frame):
    """A frame whose left and right change places after it is turned."""

    def take(self, image: np.ndarray, size: int) -> np.ndarray:
        return np.ascontiguousarray(super().take(image, size)[:, ::-1])

    def put(self, image: np.ndarray) -> np.ndarray:
        return super().put(image[:, ::-1])

    def take_boxes(self, boxes: np.ndarray) -> np.ndarray:
        return _mirror(super().take_boxes(boxes))

    def put_boxes(self, boxes: np.ndarray) -> np.ndarray:
        return super().put_boxes(_mirror(boxes))


def heart_lies_as_usual(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the gap between two upright lungs, given from left to right, is plainly right of the middle."""
    rows = np.flatnonzero(first.any(1) & second.any(1))
    rows = rows[slice(*(int(share * len(rows)) for share in _HEART))]
    start, gap_end = (lung[rows].argmax(1) for lung in (first, second))
    gap_start, end = (lung.shape[1] - lung[rows, ::-1].argmax(1) for lung in (first, second))
    shifts = (gap_start + gap_end - start - end) / 2 / np.maximum(end - start, 1)
    return bool(shifts.sum() > _PLAINLY * len(rows))


def _mirror(boxes: np.ndarray) -> np.ndarray:
    x0, y0, x1, y1 = boxes.T
    return np.stack([1 - x1, y0, 1 - x0, y1], axis=1)
