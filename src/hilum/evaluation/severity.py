"""Figures for severity."""

from collections.abc import Sequence

import numpy as np

from hilum.evaluation.bootstrap import Measure, patients_of
from hilum.evaluation.cases import Case
from hilum.evaluation.weighted import correlation, mean


def severity_measure(cases: Sequence[Case], column: str, finding: str) -> Measure:
    """A reader's `extent` or `involved` against the manifest's `extent` or `brixia`."""
    films = [case for case in cases if case.row.label(column)]
    truth = np.array([case.row.number(column) for case in films], float)
    given = np.array([getattr(case.severity, finding, None) for case in films], float)

    def figures(weights: np.ndarray) -> dict[str, np.ndarray]:
        values = {
            "pearson": correlation(weights, given, truth),
            "spearman": correlation(weights, given, truth, ranks=True),
        }
        if column != finding:
            return {f"{finding}_{name}": value for name, value in values.items()}
        return {"error": mean(weights, np.abs(given - truth)), "bias": mean(weights, given - truth)} | values

    return Measure(column, patients_of(films), ~np.isnan(given), figures)
