"""Making one story of the network's heads: the decision, the opacity mask and the boxes agree."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from hilum.geometry import bounds, box_slices, pieces
from hilum.reading.card import Calibration
from hilum.reading.detections import Detections
from hilum.reading.ensemble import Opinion
from hilum.reading.lungs import Lungs
from hilum.reading.reading import Decision, Pneumonia

_SUSPECT = 0.35  # an opacity is looked for above this share of the film's highest probability
_EDGE = 0.45  # and ends at this share of its own; lower fits masks better, and overstates extent
_FAINT = 0.1  # with no pixel above this probability, the mask shows nothing
_SPECK = 0.005  # pieces of the mask under this share of the lungs are dropped
_PLAIN_MASK = 0.02  # a negative film is in doubt if this share of its lungs is more likely opaque than not
_PLAIN_BOX = 1.3  # or if a box scores this many times the threshold
_UNDER = 0.99


@dataclass(frozen=True)
class Findings:
    """`opacity` is a mask in the frame, which may reach past the lungs. What a model cannot give is None."""

    pneumonia: Pneumonia | None
    opacity: np.ndarray | None
    detections: Detections | None


def findings(opinion: Opinion, calibration: Calibration) -> Findings:
    """A negative film has an empty mask and no box over the threshold, and a positive one has both.

    Where the heads plainly disagree, neither gives way: the decision is `uncertain`, and says why.
    """
    threshold = calibration.lesion_threshold
    decision, doubt = _decide(opinion.pneumonia, calibration)
    if decision == "negative" and _plainly_opaque(opinion, threshold):
        decision, doubt = "uncertain", "pneumonia is unlikely, yet an opacity was found"
    if decision == "negative":
        opacity, detections = _cleared(opinion, threshold)
    else:
        opacity, detections = _placed(opinion, threshold)
        looked = opacity is not None or detections is not None
        found = _best(detections) >= threshold or (opacity is not None and opacity.any())
        if decision == "positive" and looked and not found:
            decision, doubt = "uncertain", "pneumonia is likely, yet no opacity was found"

    if opinion.pneumonia is None:
        return Findings(None, opacity, detections)
    verdict = Pneumonia(
        probability=opinion.pneumonia, threshold=calibration.threshold, decision=decision, doubt=doubt
    )
    return Findings(verdict, opacity, detections)


def _cleared(opinion: Opinion, threshold: float) -> tuple[np.ndarray | None, Detections | None]:
    """A negative film's empty mask, and its boxes in their order but all under the threshold."""
    detections, best = opinion.detections, _best(opinion.detections)
    if detections and best > _UNDER * threshold:
        detections = replace(detections, scores=detections.scores * (_UNDER * threshold / best))
    return None if opinion.opacity is None else np.zeros(opinion.opacity.shape, bool), detections


def _placed(opinion: Opinion, threshold: float) -> tuple[np.ndarray | None, Detections | None]:
    """The mask and boxes of any other film: each box holds some of the mask, and each piece has a box."""
    chance, detections = opinion.opacity, opinion.detections
    if chance is None:
        return None, detections
    field = _field(chance, opinion.lungs)
    opacity = _opacity(chance, field, expected=opinion.pneumonia is not None)
    if detections:
        opacity = _fill_boxes(opacity, chance, field, detections.boxes[detections.scores >= threshold])
        detections = _box_pieces(detections, opacity & field, threshold)
    return opacity, detections


def _plainly_opaque(opinion: Opinion, threshold: float) -> bool:
    chance = opinion.opacity
    if chance is not None:
        opaque = chance[_field(chance, opinion.lungs)] > 0.5
        if opaque.sum() > _PLAIN_MASK * len(opaque):
            return True
    return _best(opinion.detections) > _PLAIN_BOX * threshold


def _field(chance: np.ndarray, lungs: Lungs | None) -> np.ndarray:
    return lungs.mask if lungs else np.ones(chance.shape, bool)


def _best(detections: Detections | None) -> float:
    return detections.scores.max(initial=0) if detections else 0


def _decide(probability: float | None, calibration: Calibration) -> tuple[Decision | None, str | None]:
    low, high = calibration.uncertain
    if probability is None:
        return None, None
    if low < probability < high:
        return "uncertain", "the probability is close to the threshold"
    return "positive" if probability >= calibration.threshold else "negative", None


def _opacity(chance: np.ndarray, field: np.ndarray, expected: bool) -> np.ndarray:
    """Where an opacity is `expected`, the question is only where, so the level follows the film's peak.

    Each piece ends by its own peak: one level for all would lose a faint piece or swell a plain one.
    """
    region = chance > (max(_SUSPECT * chance[field].max(initial=0), _FAINT) if expected else 0.5)
    cores, least = np.zeros_like(region), _SPECK * field.sum()
    for piece in pieces(region & field, least):
        cores |= piece & (chance > _EDGE * chance[piece].max())
    inside = np.any([np.zeros_like(region), *pieces(cores, least)], 0)
    return inside | (
        region & ~field & cv2.dilate(inside.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)
    )


def _fill_boxes(opacity: np.ndarray, chance: np.ndarray, field: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Give each box that the mask all but misses the likelier half of the lung inside it."""
    opacity = opacity.copy()
    for box in boxes * len(opacity):
        part = box_slices(box)
        lung = field[part]
        if opacity[part][lung].mean() < 0.1:
            opacity[part] |= lung & (chance[part] >= np.median(chance[part][lung]))
    return opacity


def _box_pieces(detections: Detections, opacity: np.ndarray, threshold: float) -> Detections:
    """Give each piece of the mask a box at the threshold: the best that holds much of it, or a new one."""
    boxes, scores = list(detections.boxes), list(detections.scores)
    for piece in pieces(opacity):
        held = np.array([piece[box_slices(box * len(piece))].sum() for box in boxes]) / piece.sum()
        if (held[np.array(scores) >= threshold] > 0).any():
            continue
        if (held > 0.3).any():
            scores[int(np.argmax(held > 0.3))] = threshold
        else:
            boxes, scores = [*boxes, bounds(piece) / len(piece)], [*scores, threshold]
    types = {name: np.pad(each, (0, len(scores) - len(each))) for name, each in detections.types.items()}
    return Detections(np.reshape(boxes, (-1, 4)), np.array(scores), types).ranked()
