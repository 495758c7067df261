"""Curves as points for the page's SVG, which has room for a square of 100 by 100."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hilum.evaluation.curves import Curve

_FROC_LIMIT = 4


@dataclass(frozen=True)
class Plot:
    """`lines` has the SVG points of each curve. The axes run from 0 to `x_limit`, and to 1."""

    title: str
    x_label: str
    y_label: str
    lines: dict[str, str]
    x_limit: float = 1
    diagonal: bool = False
    dots: bool = False


def plots(details: Mapping[str, Any]) -> Iterator[Plot]:
    """The plots of whichever curves are among a label's details."""
    if roc := {name: curve for name, curve in details.get("roc", {}).items() if curve}:
        lines = {
            name: _points([0, *c["false_positive_rate"]], [0, *c["sensitivity"]]) for name, c in roc.items()
        }
        yield Plot("ROC", "1 − specificity", "Sensitivity", lines, diagonal=True)
    if bins := details.get("reliability"):
        lines = {"ten bins": _points(bins["probability"], bins["frequency"])}
        yield Plot("Calibration", "Probability given", "Share that is true", lines, diagonal=True, dots=True)
    if curves := details.get("precision_recall"):
        lines = {
            name: _points([0, *c["recall"]], c["precision"][:1] + c["precision"] or [0])
            for name, c in curves.items()
        }
        yield Plot("Precision and recall", "Recall", "Precision", lines)
    if curves := details.get("froc"):
        lines = {name: _froc_points(curve) for name, curve in curves.items()}
        yield Plot("FROC", "False boxes a film", "Sensitivity", lines, x_limit=_FROC_LIMIT)


def _froc_points(curve: Curve) -> str:
    """Steps: sensitivity holds until the next true box is found."""
    within = np.searchsorted(curve["false_per_film"], _FROC_LIMIT, "right")
    x = np.repeat([0, *curve["false_per_film"][:within], _FROC_LIMIT], 2)[1:-1] / _FROC_LIMIT
    return _points(x.tolist(), np.repeat([0, *curve["sensitivity"][:within]], 2).tolist())


def _points(xs: Sequence[float], ys: Sequence[float]) -> str:
    return " ".join(f"{100 * x:.1f},{100 * (1 - y):.1f}" for x, y in zip(xs, ys, strict=True))
