"""Figures with 95% intervals, from a bootstrap over patients.

A resample is a weight for each film: the number of times that its patient was drawn. So films are ranked and
boxes matched once, however many resamples there are.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hilum.errors import HilumError

MAX_RESAMPLES = 100_000
MIN_PATIENTS = 5  # fewer give no interval
_BATCH = 400_000  # weights held at once, few enough to stay in the processor's cache


@dataclass(frozen=True)
class Measure:
    """Figures that rest on the same films.

    `patients` numbers each film's patient, and `answered` says whether the reader gave an answer for it.
    `figures` maps weights `(weightings, films)` to each figure's values. `details` gives curves and tables.
    `shares` marks the films of each figure that is a mean, from 0 to 1, over some of them. `ranked` marks
    the positive films of each AUC, which gets no interval if they or the others are of very few patients.
    """

    name: str
    patients: np.ndarray
    answered: np.ndarray
    figures: Callable[[np.ndarray], dict[str, np.ndarray]]
    details: Callable[[], dict[str, Any]] = dict
    shares: Mapping[str, np.ndarray] = field(default_factory=dict)
    ranked: Mapping[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Metric:
    """A `value` with its 95% interval, from `films` labelled films, of which `unanswered` got no answer.

    `answered_only` is the value without those films, if there are any. `draws` holds the resampled values.
    """

    value: float
    low: float | None
    high: float | None
    films: int
    unanswered: int = 0
    answered_only: float | None = None
    draws: np.ndarray = field(default_factory=lambda: np.empty(0), repr=False, compare=False)

    def to_dict(self) -> dict[str, float]:
        names = ("value", "low", "high", "films", "unanswered", "answered_only")
        return {name: value for name in names if (value := getattr(self, name)) is not None}


@dataclass(frozen=True)
class Bootstrap:
    """The same seed draws the same patients from the same films, which is what pairs two readers."""

    resamples: int
    seed: int

    def __post_init__(self) -> None:
        if self.resamples and not 100 <= self.resamples <= MAX_RESAMPLES:
            raise HilumError(f"resamples must be 0, for no intervals, or from 100 to {MAX_RESAMPLES:,}")
        if self.seed < 0:
            raise HilumError("the seed must not be negative")

    def metrics(self, measure: Measure) -> dict[str, Metric]:
        """Each of a measure's figures that is defined on its films."""
        if not len(measure.patients):
            return {}
        plain = measure.figures(np.array([np.ones(len(measure.patients)), measure.answered]))
        batches = [measure.figures(weights) for weights in self._weights(measure.patients)]
        return {
            f"{measure.name}.{name}": _metric(measure, name, values, [batch[name] for batch in batches])
            for name, values in plain.items()
            if not np.isnan(values[0])
        }

    def _weights(self, patients: np.ndarray) -> Iterator[np.ndarray]:
        distinct, patient_of = np.unique(patients, return_inverse=True)
        count, random = len(distinct), np.random.default_rng(self.seed)
        if count < MIN_PATIENTS:
            return
        batch = max(1, _BATCH // len(patients))
        for done in range(0, self.resamples, batch):
            size = min(batch, self.resamples - done)
            drawn = random.integers(count, size=(size, count)) + count * np.arange(size)[:, None]
            times = np.bincount(drawn.ravel(), minlength=size * count).reshape(size, count)
            yield times.take(patient_of, axis=1).astype(float)


def _metric(measure: Measure, name: str, plain: np.ndarray, batches: list[np.ndarray]) -> Metric:
    value, answered_only = plain.tolist()
    draws, films = np.concatenate([np.empty(0), *batches]), measure.shares.get(name, slice(None))
    sides = (measure.ranked[name], ~measure.ranked[name]) if name in measure.ranked else ()
    if any(len(np.unique(measure.patients[side])) < MIN_PATIENTS for side in sides):
        draws = draws * np.nan  # resamples of one or two patients vary far less than other patients would
    low, high = interval(draws)
    if low == high and low is not None:
        # Resamples that all agree prove no certainty. A share at either end has the exact binomial bound.
        bound = 0.025 ** (1 / len(np.unique(measure.patients[films])))
        ends = {0.0: (0.0, 1 - bound), 1.0: (bound, 1.0)} if name in measure.shares else {}
        low, high = ends.get(low, (None, None))
    unanswered = int(np.count_nonzero(~measure.answered[films]))
    without = answered_only if unanswered and not np.isnan(answered_only) else None
    return Metric(value, low, high, len(measure.patients[films]), unanswered, without, draws)


def interval(draws: np.ndarray) -> tuple[float, float] | tuple[None, None]:
    """The middle 95% of the resamples in which the figure is defined."""
    defined = draws[~np.isnan(draws)]
    if not len(defined):
        return None, None
    low, high = np.percentile(defined, [2.5, 97.5]).round(12)
    return float(low), float(high)


def patients_of(films: Sequence[Any]) -> np.ndarray:
    """The `patient` numbers of some films, for a `Measure`."""
    return np.array([film.patient for film in films], int)
