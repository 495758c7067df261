"""The figures of any yes-or-no call, and of any score that ranks films."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from hilum.evaluation.weighted import auc, mean, ratio

NO_ANSWER = "no answer"


def decision_shares(truth: np.ndarray) -> dict[str, np.ndarray]:
    return {"sensitivity": truth, "specificity": ~truth, "accuracy": np.ones(len(truth), bool)}


def decision_figures(weights: np.ndarray, called: np.ndarray, truth: np.ndarray) -> dict[str, np.ndarray]:
    cells = np.stack([called & truth, called & ~truth, ~called & truth, ~called & ~truth], axis=1)
    hits, alarms, misses, clear = (weights @ cells.astype(float)).T
    return {
        "sensitivity": ratio(hits, hits + misses),
        "specificity": ratio(clear, clear + alarms),
        "precision": ratio(hits, hits + alarms),
        "f1": ratio(2 * hits, 2 * hits + alarms + misses),
        "accuracy": ratio(hits + clear, hits + clear + alarms + misses),
    }


def ranking_figures(weights: np.ndarray, scores: np.ndarray, truth: np.ndarray) -> dict[str, np.ndarray]:
    """The AUC of the answered films, and the AUC if every other film were ranked on the wrong side of all."""
    area, answered = auc(weights, scores, truth), ~np.isnan(scores)
    pairs_answered = mean(weights, answered, truth) * mean(weights, answered, ~truth)
    return {"auc": area, "auc_worst_case": np.nan_to_num(area) * pairs_answered}


def confusion(
    truth: np.ndarray, calls: np.ndarray, rows: Sequence[str], columns: Sequence[str]
) -> dict[str, dict[str, int]]:
    counts = Counter(zip(truth.tolist(), calls.tolist(), strict=True))
    return {row: {column: counts[row, column] for column in (*columns, NO_ANSWER)} for row in rows}
