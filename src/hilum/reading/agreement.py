"""Making one finding's decision, mask and boxes agree with each other."""

from dataclasses import dataclass

import cv2
import numpy as np

from hilum.geometry import bounds, box_slices, pieces
from hilum.model.card import OperatingPoint
from hilum.reading.detections import Detections
from hilum.reading.lungs import Lungs
from hilum.reading.reading import Decision
from hilum.vocabulary import LUNGS, OPACITY, PNEUMONIA, FindingSpec

_SUSPECT = 0.35  # a region is looked for above this share of the film's highest probability
_EDGE = 0.45  # and ends at this share of its own; lower fits masks better, and overstates extent
_FAINT = 0.1  # with no pixel above this probability, the mask shows nothing
_SPECK = 0.005  # regions under this share of the lungs are dropped, for a finding that lies in the lungs
_LEAST_PIXELS = 3  # and under so many pixels, for one that may lie anywhere and may be small or thin
_CLEAR_MASK = 0.02  # a negative film is in doubt if its mask is likelier than not on this share of the field
_CLEAR_BOX = 1.3  # or if a box scores this many times the threshold


@dataclass(frozen=True)
class Evidence:
    """What the networks predict for one finding, in the frame. What a model cannot give is None."""

    probability: float | None = None
    mask: np.ndarray | None = None
    detections: Detections | None = None
    lungs: Lungs | None = None


@dataclass(frozen=True)
class Conclusion:
    """`mask` is boolean, and may reach past the lungs. `shown` marks the detections that are lesions."""

    decision: Decision | None
    doubt: str | None
    mask: np.ndarray | None
    detections: Detections | None
    shown: np.ndarray


def decide(probability: float | None, point: OperatingPoint) -> Decision | None:
    """The decision by the probability alone."""
    if probability is None or not point.decides:
        return None
    low, high = point.uncertain
    if low < probability < high:
        return "uncertain"
    return "positive" if probability >= point.threshold else "negative"


def conclude(spec: FindingSpec, evidence: Evidence, point: OperatingPoint) -> Conclusion:
    """A negative film gets an empty mask and no lesion; a positive one, a mask and boxes that overlap.

    No score is changed. Where the heads clearly disagree, the decision is `uncertain`, and says why. Only
    pneumonia's boxes count in that: those of other findings were learnt from examples, not from films with
    every lesion marked.
    """
    threshold, field = point.lesion_threshold, _field(spec, evidence)
    boxes_count = spec.name == PNEUMONIA and evidence.detections is not None
    decision = decide(evidence.probability, point)
    doubt = "the probability is close to the threshold" if decision == "uncertain" else None
    region = OPACITY if spec.name == PNEUMONIA else "area of it"
    scores = evidence.detections.scores if evidence.detections else np.empty(0)
    if decision == "negative" and (
        _has_clear_region(evidence.mask, field) or (boxes_count and (scores > _CLEAR_BOX * threshold).any())
    ):
        decision, doubt = "uncertain", f"{spec.label} is unlikely, yet an {region} was found"
    if decision == "negative" or (decision is None and evidence.probability is not None):
        empty = None if evidence.mask is None else np.zeros(evidence.mask.shape, bool)
        return Conclusion(decision, None, empty, evidence.detections, np.zeros(len(scores), bool))

    mask, detections, shown = None, evidence.detections, scores >= threshold
    if evidence.mask is not None:
        least = _SPECK * field.sum() if spec.region == LUNGS else _LEAST_PIXELS
        mask = _regions(evidence.mask, field, least, expected=evidence.probability is not None)
        if detections:
            mask = _fill_boxes(mask, evidence.mask, field, detections.boxes[shown])
            detections, shown = _box_regions(detections, shown, mask & field, evidence.mask)
    elif decision == "positive" and not boxes_count:
        shown[:1] = True
    shown &= point.locates
    is_located = shown.any() or (mask is not None and mask.any())
    if decision == "positive" and (mask is not None or boxes_count) and not is_located:
        decision, doubt = "uncertain", f"{spec.label} is likely, yet no {region} was found"
    return Conclusion(decision, doubt, mask, detections, shown)


def _field(spec: FindingSpec, evidence: Evidence) -> np.ndarray:
    """Where the finding may lie."""
    if evidence.lungs and spec.region == LUNGS:
        return evidence.lungs.mask
    return np.ones(() if evidence.mask is None else evidence.mask.shape, bool)


def _has_clear_region(probability: np.ndarray | None, field: np.ndarray) -> bool:
    return probability is not None and (probability[field] > 0.5).sum() > _CLEAR_MASK * field.sum()


def _regions(probability: np.ndarray, field: np.ndarray, least: float, expected: bool) -> np.ndarray:
    """Where the finding is `expected`, the question is only where, so the level follows the film's peak.

    Each region ends by its own peak: one level for all would lose a faint region or enlarge a clear one.
    """
    suspect = probability > (max(_SUSPECT * probability[field].max(initial=0), _FAINT) if expected else 0.5)
    cores = np.zeros_like(suspect)
    for piece in pieces(suspect & field, least):
        cores |= piece & (probability > _EDGE * probability[piece].max())
    inside = np.any([np.zeros_like(suspect), *pieces(cores, least)], 0)
    near = cv2.dilate(inside.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)
    return inside | (suspect & ~field & near)


def _fill_boxes(
    mask: np.ndarray, probability: np.ndarray, field: np.ndarray, boxes: np.ndarray
) -> np.ndarray:
    """Give each box that the mask all but misses the likelier half of the field inside it."""
    mask = mask.copy()
    for box in boxes * len(mask):
        part = box_slices(box)
        allowed = field[part]
        if allowed.any() and mask[part][allowed].mean() < 0.1:
            mask[part] |= allowed & (probability[part] >= np.median(probability[part][allowed]))
    return mask


def _box_regions(
    detections: Detections, shown: np.ndarray, mask: np.ndarray, probability: np.ndarray
) -> tuple[Detections, np.ndarray]:
    """Show a box for each region of the mask: the best that holds much of it, whatever its score.

    A region that no box holds gets a new one, whose score is the mask's mean probability inside it.
    """
    boxes, scores, shown = list(detections.boxes), list(detections.scores), shown.copy()
    for piece in pieces(mask):
        held = np.array([piece[box_slices(box * len(piece))].sum() for box in boxes]) / piece.sum()
        if (held[shown] > 0).any():
            continue
        if (held > 0.3).any():
            shown[np.argmax(held > 0.3)] = True
        else:
            boxes.append(box := bounds(piece) / len(piece))
            scores.append(float(probability[box_slices(box * len(piece))].mean()))
            shown = np.append(shown, True)
    types = {name: np.pad(each, (0, len(scores) - len(each))) for name, each in detections.types.items()}
    order = np.lexsort((-np.array(scores), ~shown))
    return Detections(np.reshape(boxes, (-1, 4)), np.array(scores), types).picked(order), shown[order]
