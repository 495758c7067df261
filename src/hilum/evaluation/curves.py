"""Curves as lists of points, few enough for JSON and a plot."""

import numpy as np

from hilum.evaluation.weighted import Ranking, calibration_bins

MAX_POINTS = 300

Curve = dict[str, list[float]]


def curve(**axes: np.ndarray) -> Curve:
    """Points spread evenly over those given, both ends included."""
    count = len(next(iter(axes.values())))
    kept = np.linspace(0, count - 1, min(count, MAX_POINTS)).round().astype(int)
    return {name: values[kept].round(5).tolist() for name, values in axes.items()}


def roc_curve(scores: np.ndarray, truth: np.ndarray) -> Curve | None:
    """The films that score at least each `threshold` are called positive. None without both kinds of film."""
    ranking, once = Ranking(scores), np.ones((1, len(scores)))
    hits, alarms = (ranking.tally(once, films)[0].cumsum() for films in (truth, ~truth))
    if not (hits.any() and alarms.any()):
        return None
    return curve(
        false_positive_rate=alarms / alarms[-1], sensitivity=hits / hits[-1], threshold=ranking.levels
    )


def reliability_curve(probabilities: np.ndarray, truth: np.ndarray) -> Curve:
    """Mean probability and true frequency in each bin that has films."""
    bins = calibration_bins(probabilities)
    bins = bins[:, bins.any(axis=0)]
    films = bins.sum(axis=0)
    return curve(
        probability=np.nan_to_num(probabilities) @ bins / films, frequency=truth @ bins / films, films=films
    )
