"""Figures for masks."""

from collections.abc import Sequence

import numpy as np

from hilum.evaluation.bootstrap import Measure, patients_of
from hilum.evaluation.cases import Case
from hilum.evaluation.weighted import mean, ratio
from hilum.vocabulary import OPACITY, PNEUMONIA


def mask_measure(cases: Sequence[Case], name: str) -> Measure:
    films = [case for case in cases if name in case.overlaps]
    both, true, found = np.array([case.overlaps[name] for case in films]).reshape(-1, 3).T
    answered = np.array([name in case.masks_given for case in films], bool)
    dice, iou = ratio(2 * both, true + found), ratio(both, true + found - both)
    right = (1 - (true + found - 2 * both)) * answered

    def figures(weights: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "dice": mean(weights, dice, true > 0),
            "iou": mean(weights, iou, true > 0),
            "pooled_dice": ratio(weights @ (2 * both), weights @ (true + found) * (weights @ true > 0)),
            "pixel_accuracy": mean(weights, right),
            "left_empty": mean(weights, answered & (found == 0), true == 0),
        }

    shares = {"dice": true > 0, "iou": true > 0, "left_empty": true == 0}
    return Measure(name, patients_of(films), answered, figures, shares=shares)


def touched_measure(cases: Sequence[Case]) -> Measure:
    films = [case for case in cases if case.true_count(PNEUMONIA)]
    touched, counts = (
        np.array([(case.touched, case.true_count(PNEUMONIA)) for case in films]).reshape(-1, 2).T
    )
    answered = np.array([OPACITY in case.masks_given for case in films], bool)

    def figures(weights: np.ndarray) -> dict[str, np.ndarray]:
        return {"boxes_touched": ratio(weights @ touched, weights @ counts)}

    return Measure(OPACITY, patients_of(films), answered, figures, shares={"boxes_touched": counts > 0})
