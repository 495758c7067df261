"""Two readers on the same films and the same resamples of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hilum.errors import HilumError
from hilum.evaluation.bootstrap import Metric, interval
from hilum.evaluation.findings import MEAN_AUC
from hilum.evaluation.results import FOLD, Evaluation, Scores
from hilum.evaluation.subgroups import SEEN
from hilum.vocabulary import ABNORMAL


@dataclass(frozen=True)
class Difference:
    """`value` is the `first` figure minus the `second`, with its 95% interval and two-sided `p`."""

    first: Metric
    second: Metric
    value: float
    low: float | None
    high: float | None
    p: float | None

    def to_dict(self) -> dict[str, Any]:
        own = {"difference": self.value, "low": self.low, "high": self.high, "p": self.p}
        sides = {"first": self.first.to_dict(), "second": self.second.to_dict()}
        return sides | {name: value for name, value in own.items() if value is not None}


Differences = dict[str, Difference]


@dataclass(frozen=True)
class Comparison:
    """The differences from the `second` reader, `overall` and `by` column and value."""

    second: Evaluation
    overall: Differences
    by: dict[str, dict[str, Differences]]

    def to_dict(self) -> dict[str, Any]:
        return {
            "models": self.second.models,
            "notes": self.second.notes,
            "counts": self.second.overall.counts,
            "figures": as_dicts(self.overall),
            "by": {c: {name: as_dicts(of) for name, of in groups.items()} for c, groups in self.by.items()},
        }


def as_dicts(figures: Mapping[str, Metric | Difference]) -> dict[str, dict[str, Any]]:
    return {name: figure.to_dict() for name, figure in figures.items()}


def compare(first: Evaluation, second: Evaluation) -> Comparison:
    """A paired bootstrap test of each figure that both have. Evaluate both with the same options."""
    if first.bootstrap != second.bootstrap or _films(first) != _films(second):
        raise HilumError("a paired comparison needs the same films, resamples and seed for both readers")
    # Means over different findings cannot be compared.
    unlike = set() if {*first.findings} - {ABNORMAL} == {*second.findings} - {ABNORMAL} else {MEAN_AUC}

    def between(a: Scores, b: Scores) -> Differences:
        return differences({name: a.figures[name] for name in a.figures if name not in unlike}, b.figures)

    by = {
        column: {name: between(scores, second.by[column][name]) for name, scores in groups.items()}
        for column, groups in first.by.items()
        if column not in (FOLD, SEEN) and column in second.by
    }
    return Comparison(second, between(first.overall, second.overall), by)


def _films(evaluation: Evaluation) -> list[tuple[str, int]]:
    return [(case.row.file, case.patient) for case in evaluation.cases]


def differences(first: Mapping[str, Metric], second: Mapping[str, Metric]) -> Differences:
    return {name: _difference(figure, second[name]) for name, figure in first.items() if name in second}


def _difference(first: Metric, second: Metric) -> Difference:
    draws = (first.draws - second.draws).round(12)  # so that rounding gives neither reader a tie
    draws = draws[~np.isnan(draws)]
    rarer = int(min(np.count_nonzero(draws <= 0), np.count_nonzero(draws >= 0)))
    p = min(2 * (rarer + 1) / (len(draws) + 1), 1.0) if len(draws) else None
    low, high = interval(draws)
    return Difference(first, second, first.value - second.value, low, high, p)
