"""What an evaluation gives back."""

from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any, NamedTuple

from hilum.evaluation.bootstrap import Bootstrap, Metric
from hilum.evaluation.cases import Case
from hilum.evaluation.subgroups import UNKNOWN

FOLD = "fold"


@dataclass(frozen=True)
class Scores:
    """Some films' `figures`, by name, and `counts` of the films, their patients and their statuses."""

    counts: dict[str, int]
    figures: dict[str, Metric]

    @property
    def values(self) -> dict[str, float]:
        """The figures as plain numbers: `{"pneumonia.auc": 0.91, ...}`."""
        return {name: figure.value for name, figure in self.figures.items()}

    def to_dict(self) -> dict[str, Any]:
        return {"counts": self.counts, "figures": {name: f.to_dict() for name, f in self.figures.items()}}


class Spread(NamedTuple):
    """A figure over the `folds` that have it. `sd` is the sample standard deviation."""

    mean: float
    sd: float
    min: float
    max: float
    folds: int


@dataclass(frozen=True)
class Evaluation:
    """A reader's scores `overall` and `by` column and value, as in `by["source"]["siim"]`.

    `notes` are cautions for whoever quotes the figures. `findings` names those that have both a probability
    and labels. `details` has curves and confusion matrices.
    """

    models: tuple[str, ...]
    overall: Scores
    by: dict[str, dict[str, Scores]]
    notes: list[str]
    bootstrap: Bootstrap
    lesion_threshold: float | None
    findings: tuple[str, ...]
    details: dict[str, dict[str, Any]] = field(repr=False)
    cases: list[Case] = field(repr=False)

    @property
    def folds(self) -> dict[str, Spread]:
        """Each figure's spread over the folds; empty without folds."""
        folds = [scores.values for name, scores in self.by.get(FOLD, {}).items() if name != UNKNOWN]
        each = {name: [fold[name] for fold in folds if name in fold] for name in self.overall.figures}
        return {n: Spread(fmean(v), stdev(v), min(v), max(v), len(v)) for n, v in each.items() if len(v) > 1}

    def to_dict(self) -> dict[str, Any]:
        return {
            "models": self.models,
            "resamples": self.bootstrap.resamples,
            "seed": self.bootstrap.seed,
            "lesion_threshold": self.lesion_threshold,
            "findings": self.findings,
            "notes": self.notes,
            **self.overall.to_dict(),
            "by": {c: {name: s.to_dict() for name, s in groups.items()} for c, groups in self.by.items()},
            "folds": {name: spread._asdict() for name, spread in self.folds.items()},
            "details": self.details,
        }
