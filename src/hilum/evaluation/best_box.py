"""Figures for a film's best box alone, which hold even if the true boxes are only examples."""

from collections.abc import Sequence

import numpy as np

from hilum.evaluation.bootstrap import Measure, patients_of
from hilum.evaluation.cases import NO_BOXES, Case, Midline
from hilum.evaluation.detection import answered_with_boxes, boxes_name
from hilum.evaluation.weighted import mean
from hilum.geometry import box_iou

HIT_IOUS = (0.1, 0.3, 0.5)

_ON_ONE_SIDE = 0.75  # a true box lies on a side if this share of its width does


def best_box_measure(cases: Sequence[Case], finding: str) -> Measure:
    """On the films with a true box: whether the box of highest score hits one, and lies on their side."""
    films = [case for case in cases if case.true_count(finding)]
    iou, side = np.array([_judge(case, finding) for case in films]).reshape(-1, 2).T
    hits = {f"best_hit{least * 100:.0f}": iou >= least for least in HIT_IOUS}

    def figures(weights: np.ndarray) -> dict[str, np.ndarray]:
        return {name: mean(weights, hit) for name, hit in hits.items()} | {"best_side": mean(weights, side)}

    shares = dict.fromkeys(hits, np.ones(len(films), bool)) | {"best_side": ~np.isnan(side)}
    answered = answered_with_boxes(films, finding)
    return Measure(boxes_name(finding), patients_of(films), answered, figures, shares=shares)


def _judge(case: Case, finding: str) -> tuple[float, float]:
    """The best box's IoU, and whether it is on the true side: NaN if the true boxes are not all on one."""
    true, listed = case.true_boxes[finding].table[:, :4], case.lesions.get(finding, NO_BOXES).table
    side = _side(true, case.midline, _ON_ONE_SIDE)
    if not len(listed):
        return 0, np.nan if side is None else 0
    best = listed[None, listed[:, 4].argmax(), :4]
    return box_iou(best, true).max(), np.nan if side is None else _side(best, case.midline, 0.5) == side


def _side(boxes: np.ndarray, midline: Midline | None, share: float) -> int | None:
    """0 or 1 if that side of the midline holds this share of every box."""
    if midline is None:
        return None
    start, end = boxes[:, midline.axis], boxes[:, midline.axis + 2]
    widths = midline.position - start, end - midline.position
    return next((side for side in (0, 1) if (widths[side] >= share * (end - start)).all()), None)
