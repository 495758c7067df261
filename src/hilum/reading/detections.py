"""From the box that each cell proposes to a short list of scored boxes."""

from dataclasses import dataclass

import numpy as np

from hilum.geometry import box_area, box_intersection, box_iou, box_slices, nms
from hilum.reading.lungs import Lungs
from hilum.reading.model import Outputs
from hilum.reading.probability import sigmoid

_CELLS, _MOST = 150, 20
_SAME, _VOTE = (
    0.5,
    0.6,
)  # overlaps at which a box is dropped for a better one, and at which it shifts that one
_FILM_SHARE = 0.3  # how much of a box's score is the film's probability of pneumonia
_LEAST_LUNG = 0.004  # the share of the lungs that a box must hold
_NESTED = 0.6  # how much of its score a box loses by lying inside a better one, or around it


@dataclass(frozen=True)
class Detections:
    """Boxes `(n, 4)` in the frame, from 0 to 1, and their scores, best first."""

    boxes: np.ndarray
    scores: np.ndarray

    def given(self, pneumonia: float | None) -> "Detections":
        """With scores that take in the whole film's probability of pneumonia, where there is one."""
        if pneumonia is None:
            return self
        return Detections(self.boxes, self.scores ** (1 - _FILM_SHARE) * pneumonia**_FILM_SHARE)


def detect(outputs: Outputs) -> Detections:
    """Suppress duplicates, and let each kept box's neighbours vote on its corners."""
    cells = np.argsort(-outputs["box.score"])[:_CELLS]
    proposed = outputs["box.corners"][cells].clip(0, 1).astype(float)
    strengths = sigmoid(outputs["box.score"][cells].astype(float)) + 1e-9
    kept = nms(proposed, strengths, _SAME)[:_MOST]
    votes = (box_iou(proposed[kept], proposed) >= _VOTE) * strengths
    votes[np.arange(len(kept)), kept] = strengths[kept]
    boxes, scores = votes @ proposed / votes.sum(1, keepdims=True), strengths[kept]

    areas = box_area(boxes) + 1e-9
    nested = np.tril(box_intersection(boxes, boxes) / np.minimum.outer(areas, areas), -1).max(1)
    scores = scores * (1 - _NESTED * nested**2)
    order = np.argsort(-scores)
    return Detections(boxes[order], scores[order].clip(0, 1))


def inside(detections: Detections, lungs: Lungs | None) -> Detections:
    """The boxes that hold some lung, where the lungs are known."""
    if lungs is None:
        return detections
    least = _LEAST_LUNG * lungs.mask.sum()
    touching = [lungs.mask[box_slices(box * len(lungs.mask))].sum() > least for box in detections.boxes]
    return Detections(detections.boxes[touching], detections.scores[touching])
