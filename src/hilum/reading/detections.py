"""From the box that each cell proposes to a short list of scored boxes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hilum.geometry import box_area, box_intersection, box_iou, box_slices, fuse_boxes, nms
from hilum.model.model import Outputs, box_output
from hilum.model.probability import sigmoid, softmax
from hilum.reading.lungs import Lungs
from hilum.vocabulary import OPACITY, PNEUMONIA

_CELLS, _MOST = 150, 20
_SAME = 0.5  # the overlap at which a box is dropped for a better one
_VOTE = 0.6  # and that at which it shifts that one
_FILM_SHARE = 0.3  # how much of a box's score is the film's probability of the box's finding
_LEAST_LUNG = 0.004  # the share of the lungs that a box must hold
_NESTED = 0.6  # how much of its score a box loses by lying inside a better one, or around it


@dataclass(frozen=True)
class Detections:
    """Boxes `(n, 4)` in the frame, from 0 to 1, and their scores, best first.

    `types` gives each type's probability for each box. They are all 0 for a box that has no type.
    """

    boxes: np.ndarray
    scores: np.ndarray
    types: dict[str, np.ndarray] = field(default_factory=dict)

    def picked(self, which: np.ndarray | list[bool]) -> "Detections":
        types = {name: probabilities[which] for name, probabilities in self.types.items()}
        return Detections(self.boxes[which], self.scores[which], types)

    def ranked(self) -> "Detections":
        return self.picked(np.argsort(-self.scores, kind="stable"))

    def type_of(self, index: int, named: Collection[str] | None = None) -> tuple[str, float | None]:
        """A box's likeliest type and its probability, if it has one that may be `named`."""
        name = max(self.types, key=lambda name: self.types[name][index], default=None)
        if name is None or not self.types[name][index] or (named is not None and name not in named):
            return OPACITY, None
        return name, round(float(self.types[name][index]), 4)

    def given(self, probability: float | None) -> "Detections":
        """With scores that take in the whole film's probability of their finding, where there is one."""
        if probability is None:
            return self
        return replace(self, scores=self.scores ** (1 - _FILM_SHARE) * probability**_FILM_SHARE)


def proposals(outputs: Outputs, box_types: Sequence[str] = (), finding: str = PNEUMONIA) -> Detections:
    """The network's best boxes of one finding as they are, many to a lesion."""
    logits, corners = (outputs[box_output(part, finding)] for part in ("score", "corners"))
    cells = np.argsort(-logits)[:_CELLS]
    types = dict(zip(box_types, softmax(outputs["box.types"][cells]).T, strict=True)) if box_types else {}
    scores = sigmoid(logits[cells].astype(float))
    return Detections(corners[cells].clip(0, 1).astype(float), scores, types)


def detect(outputs: Outputs, box_types: Sequence[str] = (), finding: str = PNEUMONIA) -> Detections:
    """Suppress duplicates, and let each kept box's neighbours vote on its corners and its type."""
    found = proposals(outputs, box_types, finding)
    proposed, strengths = found.boxes, found.scores + 1e-9
    kept = nms(proposed, strengths, _SAME)[:_MOST]
    votes = (box_iou(proposed[kept], proposed) >= _VOTE) * strengths
    votes[np.arange(len(kept)), kept] = strengths[kept]
    votes /= votes.sum(1, keepdims=True)
    boxes = votes @ proposed

    areas = box_area(boxes) + 1e-9
    nested = np.tril(box_intersection(boxes, boxes) / np.minimum.outer(areas, areas), -1).max(1)
    scores = (strengths[kept] * (1 - _NESTED * nested**2)).clip(0, 1)
    voted = Detections(boxes, scores, {name: votes @ each for name, each in found.types.items()})
    # Radiologists nest pneumonia's boxes now and then, but one effusion is not drawn inside another.
    return (voted if finding == PNEUMONIA else voted.picked(nested < _SAME)).ranked()


def pooled(each: Sequence[Detections]) -> Detections:
    """The boxes of one after those of another, with the types of all."""
    names = dict.fromkeys(name for own in each for name in own.types)
    return Detections(
        np.concatenate([own.boxes for own in each]),
        np.concatenate([own.scores for own in each]),
        {name: np.concatenate([own.types.get(name, 0 * own.scores) for own in each]) for name in names},
    )


def fuse(each: Sequence[Detections], weights: Sequence[float]) -> Detections:
    """Fuse several models' boxes. Those that have a type vote on it, by score and by their model's weight."""
    fused = fuse_boxes([own.boxes for own in each], [own.scores for own in each], weights=weights)
    influence = np.concatenate([own.scores * weight for own, weight in zip(each, weights, strict=True)])
    votes = {
        name: np.bincount(fused.joined, influence * probabilities, len(fused.scores))
        for name, probabilities in pooled(each).types.items()
    }
    total = sum(votes.values(), 1e-30)
    return Detections(fused.boxes, fused.scores, {name: some / total for name, some in votes.items()})


def inside(detections: Detections, lungs: Lungs | None) -> Detections:
    """The boxes that hold some lung, where the lungs are known."""
    if lungs is None:
        return detections
    least = _LEAST_LUNG * lungs.mask.sum()
    touching = [lungs.mask[box_slices(box * len(lungs.mask))].sum() > least for box in detections.boxes]
    return detections.picked(touching)
