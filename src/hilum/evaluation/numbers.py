"""Figures for numbers: severity, the cardiothoracic ratio, and any numeric column that a model learnt."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from hilum.evaluation.bootstrap import Measure, patients_of
from hilum.evaluation.cases import VALUES, Case
from hilum.evaluation.weighted import correlation, mean


class Number(NamedTuple):
    """The number `given` by a reading, scored against a `column` under `name`.

    A number on another scale than the column's is only `correlated` with it. With a `tolerance`, the share
    of films within it is scored too.
    """

    name: str
    column: str
    given: str
    correlated: bool = False
    tolerance: float | None = None


_BUILT_IN = (
    Number("extent", "extent", "extent"),
    Number("brixia", "brixia", "involved", correlated=True),
    Number("brixia", "brixia", "extent", correlated=True),
    Number("ctr", "ctr", "ctr", tolerance=0.03),
)


def numbers_among(given: Collection[str]) -> tuple[Number, ...]:
    """How each of the `given` keys of `Case.numbers` is scored. A learnt `extent` is `extent_value`."""
    taken = {number.name for number in _BUILT_IN}
    columns = sorted(name.removeprefix(VALUES) for name in given if name.startswith(VALUES))
    learnt = [Number(f"{each}_value" if each in taken else each, each, VALUES + each) for each in columns]
    return (*(number for number in _BUILT_IN if number.given in given), *learnt)


def number_measure(cases: Sequence[Case], number: Number) -> Measure:
    truths = [case.row.number(number.column) for case in cases]
    films = [case for case, true in zip(cases, truths, strict=True) if true is not None]
    truth = np.array([true for true in truths if true is not None])
    given = np.array([case.numbers.get(number.given, np.nan) for case in films])
    error = np.abs(given - truth)
    within = {f"within_{number.tolerance}": error.round(9) <= number.tolerance} if number.tolerance else {}

    def figures(weights: np.ndarray) -> dict[str, np.ndarray]:
        values = {
            "pearson": correlation(weights, given, truth),
            "spearman": correlation(weights, given, truth, ranks=True),
        }
        if number.correlated:
            return {f"{number.given}_{name}": value for name, value in values.items()}
        shares = {name: mean(weights, close) for name, close in within.items()}
        return {"error": mean(weights, error), "bias": mean(weights, given - truth)} | shares | values

    everyone = dict.fromkeys(within, np.ones(len(films), bool))
    return Measure(number.name, patients_of(films), ~np.isnan(given), figures, shares=everyone)
