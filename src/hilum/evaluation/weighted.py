"""Statistics under many weightings at once.

`weights` is `(weightings, films)`, and a film of weight 3 counts as three copies of it. Each function gives a
value for each weighting, NaN where there is none, as for the sensitivity of films without disease.
"""

import numpy as np

CALIBRATION_BINS = 10


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.full(np.broadcast(part, whole).shape, np.nan), where=whole > 0)


def mean(weights: np.ndarray, values: np.ndarray, among: np.ndarray | bool = True) -> np.ndarray:
    """The mean of `values` over the films in `among`, leaving out NaN."""
    counted = among & ~np.isnan(values)
    return ratio(weights @ np.where(counted, values, 0.0), weights @ counted.astype(float))


class Ranking:
    """Films in order of falling score, with ties joined. Those with a score of NaN are left out."""

    def __init__(self, scores: np.ndarray) -> None:
        self.order = np.argsort(-scores, kind="stable")[: np.count_nonzero(~np.isnan(scores))]
        self.starts = np.unique(-scores[self.order], return_index=True)[1]
        self.levels = scores[self.order][self.starts]

    def tally(self, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The weighted sum of `values` at each level of score, as `(weightings, levels)`."""
        ranked = weights.take(self.order, axis=1) * values[self.order]
        return ranked if len(self.starts) == len(self.order) else np.add.reduceat(ranked, self.starts, axis=1)


def auc(weights: np.ndarray, scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The chance that a positive film scores above a negative one; a tie counts a half."""
    negatives = np.flatnonzero(~truth & ~np.isnan(scores))
    negatives = negatives[np.argsort(scores[negatives])]
    positives = np.flatnonzero(truth & ~np.isnan(scores))
    below = np.zeros((len(weights), len(negatives) + 1))
    np.cumsum(weights.take(negatives, axis=1), axis=1, out=below[:, 1:])
    beaten = below.take(np.searchsorted(scores[negatives], scores[positives], "left"), axis=1)
    beaten += below.take(np.searchsorted(scores[negatives], scores[positives], "right"), axis=1)
    ill = weights.take(positives, axis=1)
    return ratio(np.vecdot(ill, beaten) / 2, ill.sum(axis=1) * below[:, -1])


def envelope(precision: np.ndarray) -> np.ndarray:
    """The best precision at this recall or any higher one."""
    return np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]


def average_precision(weights: np.ndarray, scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """All-points AP (VOC 2010) of a film-level label. A positive film without a score is never found."""
    ranking = Ranking(scores)
    hits = ranking.tally(weights, truth)
    called = ranking.tally(weights, np.ones(len(truth))).cumsum(axis=1)
    return ratio(np.vecdot(hits, envelope(hits.cumsum(axis=1) / called.clip(1))), weights @ truth)


def calibration_bins(probabilities: np.ndarray) -> np.ndarray:
    """Which of ten equal bins each probability is in, as `(films, bins)` of 0 and 1. NaN is in none."""
    bins = np.floor(probabilities * CALIBRATION_BINS).clip(0, CALIBRATION_BINS - 1)
    return (bins[:, None] == np.arange(CALIBRATION_BINS)).astype(float)


def calibration_error(weights: np.ndarray, probabilities: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The gap between mean probability and frequency in each bin, averaged by the films in it."""
    bins = calibration_bins(probabilities)
    gaps = weights @ (bins * np.nan_to_num(probabilities - truth)[:, None])
    return ratio(np.abs(gaps).sum(axis=1), weights @ bins.sum(axis=1))


def correlation(weights: np.ndarray, a: np.ndarray, b: np.ndarray, *, ranks: bool = False) -> np.ndarray:
    """Pearson's correlation, or Spearman's with `ranks`, over the films that have both values."""
    both = ~np.isnan(a + b)
    weights, a, b = weights[:, both], a[both], b[both]
    if ranks:
        a, b = _midranks(weights, a), _midranks(weights, b)
    a, b = (x - ratio(np.vecdot(weights, x), weights.sum(axis=1))[:, None] for x in (a, b))
    spread = np.sqrt(np.vecdot(weights, a * a) * np.vecdot(weights, b * b))
    return ratio(np.vecdot(weights, a * b), np.where(spread > 1e-9, spread, 0))


def _midranks(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    ranking = Ranking(values)
    tied = ranking.tally(weights, np.ones(len(values)))
    return (tied.cumsum(axis=1) - tied / 2)[:, np.searchsorted(-ranking.levels, -values)]


def kappa(weights: np.ndarray, a: np.ndarray, b: np.ndarray, *, quadratic: bool = False) -> np.ndarray:
    """Cohen's kappa of two raters' labels. With `quadratic`, numbers disagree by their squared distance."""
    levels = np.unique(np.concatenate([a, b]))
    cost = np.subtract.outer(levels, levels) ** 2.0 if quadratic else 1 - np.eye(len(levels))
    first, second = (a[:, None] == levels), (b[:, None] == levels)
    observed = weights @ cost[np.searchsorted(levels, a), np.searchsorted(levels, b)]
    expected = np.vecdot(weights @ first @ cost, weights @ second)
    return 1 - ratio(observed * weights.sum(axis=1), expected)
