"""How well a label is predicted by something that is not in the lungs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from hilum.evaluation.audit.labels import class_of
from hilum.evaluation.audit.lungs import without_outline
from hilum.evaluation.audit.survey import Surveyed
from hilum.evaluation.bootstrap import Bootstrap, Measure, Metric
from hilum.evaluation.weighted import auc

CONFOUNDED = 0.7
"""A label is confounded when the whole 95% interval of a class's AUC against the rest lies above this."""
MIN_PATIENTS = 12  # in a class and outside it; with fewer, even a perfect AUC would hardly be sure enough
BLANKED = "blanked lungs"

_FOLDS = 5
_BOOTSTRAP = Bootstrap(resamples=200, seed=0)
_FACTS: dict[str, Callable[[Surveyed], Any]] = {
    "source": lambda film: film.row.source,
    "view": lambda film: film.row.label("view"),
    "age": lambda film: None if (age := film.row.number("age")) is None else (age,),
    "size": lambda film: film.size and (*film.size, film.size[0] / film.size[1]),
}
CLUES = (*_FACTS, BLANKED)


@dataclass(frozen=True)
class Shortcut:
    """The cross-validated AUC with which `clue` tells each class of a label from the rest.

    Without any, `skipped` says why.
    """

    clue: str
    films: int
    aucs: dict[str, Metric]
    skipped: str | None = None

    @property
    def worst(self) -> str:
        """The class that is most surely predicted."""
        return max(self.aucs, key=lambda name: self.aucs[name].low or 0)

    @property
    def confounded(self) -> bool:
        return any((figure.low or 0) > CONFOUNDED for figure in self.aucs.values())


@dataclass(frozen=True)
class LabelAudit:
    """`classes` counts the films of each class, and `by_source` those of each source and class."""

    classes: dict[str, int]
    by_source: dict[str, dict[str, int]]
    shortcuts: dict[str, Shortcut]

    @property
    def confounded_by(self) -> list[str]:
        return [clue for clue, shortcut in self.shortcuts.items() if shortcut.confounded]


def audit_label(
    label: str, films: Sequence[Surveyed], patients: np.ndarray, sample: Collection[int]
) -> LabelAudit:
    """Try each clue on the films that have both it and the label. `patients` numbers each film's patient."""
    classes = {index: name for index, film in enumerate(films) if (name := class_of(film.row, label))}
    known = {clue: {index: fact(films[index]) for index in classes} for clue, fact in _FACTS.items()}
    known[BLANKED] = {index: films[index].surroundings for index in sorted(sample)}
    shortcuts = {}
    for clue, values in known.items():
        kept = [index for index, value in values.items() if value is not None]
        truth = np.array([classes[index] for index in kept])
        shortcuts[clue] = _try_clue(clue, np.array([values[index] for index in kept]), truth, patients[kept])
    by_source: dict[str, Counter[str]] = defaultdict(Counter)
    for index, source in known["source"].items():
        if source:
            by_source[source][classes[index]] += 1
    counts = dict(sorted(Counter(classes.values()).items()))
    return LabelAudit(counts, {source: dict(each) for source, each in by_source.items()}, shortcuts)


def _try_clue(clue: str, values: np.ndarray, truth: np.ndarray, patients: np.ndarray) -> Shortcut:
    def count(films: np.ndarray) -> int:
        return len(np.unique(patients[films]))

    if not len(values):
        return Shortcut(clue, 0, {}, "not known")
    if clue == BLANKED:
        values = without_outline(values)
    smaller = {name: min(truth == name, truth != name, key=count) for name in np.unique(truth).tolist()}
    names = [name for name, side in smaller.items() if count(side) >= MIN_PATIENTS]
    if not names:
        return Shortcut(clue, len(truth), {}, "too few patients")
    if (values == values[0]).all():
        return Shortcut(clue, len(truth), {}, "all alike")
    targets = truth[:, None] == np.array(names)
    scores = _cross_validated(clue, values, targets, _folds(truth, patients))

    def aucs(weights: np.ndarray) -> dict[str, np.ndarray]:
        return {name: auc(weights, scores[:, k], targets[:, k]) for k, name in enumerate(names)}

    # An AUC of 1 has no spread among resamples; its interval then rests on the patients of the smaller side.
    figures = _BOOTSTRAP.metrics(Measure("auc", patients, np.ones(len(truth), bool), aucs, shares=smaller))
    return Shortcut(clue, len(truth), {name: figures[f"auc.{name}"] for name in names})


def _folds(truth: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Each film's fold. Patients are dealt out in turn, class by class."""
    _, first_film, patient_of = np.unique(patients, return_index=True, return_inverse=True)
    order = np.lexsort((np.random.default_rng(0).random(len(first_film)), truth[first_film]))
    return (np.argsort(order) % _FOLDS)[patient_of]


def _cross_validated(clue: str, values: np.ndarray, targets: np.ndarray, folds: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import RidgeCV
    from sklearn.model_selection import PredefinedSplit, cross_val_predict
    from sklearn.preprocessing import OneHotEncoder
    from sklearn.tree import DecisionTreeRegressor

    if clue == BLANKED:  # only a linear model is blind to which cells were blanked
        model = RidgeCV(alphas=np.logspace(1, 5, 9))
    else:
        model = DecisionTreeRegressor(min_samples_leaf=4, max_leaf_nodes=64, random_state=0)
    features = OneHotEncoder().fit_transform(values[:, None]) if values.ndim == 1 else values
    with threadpool_limits(1):
        return cross_val_predict(model, features, targets.astype(float), cv=PredefinedSplit(folds)).reshape(
            targets.shape
        )
