"""A reader study: several people against each other, against the model, and beside it against the truth."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from hilum.data import Manifest, read_manifest
from hilum.errors import HilumError
from hilum.evaluation.bootstrap import Bootstrap, Figure, Measure, patients_of
from hilum.evaluation.comparison import Differences, as_dicts, differences
from hilum.evaluation.curves import Curve, roc_curve
from hilum.evaluation.diagnosis import NO_ANSWER, decision_figures, ranking_figures
from hilum.evaluation.opinions import (
    MODEL,
    SEVERITIES,
    TRUTH,
    Opinion,
    opinion_of_model,
    opinion_of_row,
    ratings_by_rater,
)
from hilum.evaluation.overlap import MASK_COLUMNS, open_mask, overlap
from hilum.evaluation.pairing import film_key
from hilum.evaluation.results import Evaluation
from hilum.evaluation.scope import Grouping
from hilum.evaluation.weighted import correlation, kappa, mean
from hilum.work import Progress, silent, threaded

_Dice = dict[tuple[str, str, str], float]  # by mask, and the two who drew it


@dataclass(frozen=True)
class Study:
    """`accuracy[rater]` has the model (first) and that rater (second) against the truth, on the same films.

    `agreement` is between each two of the raters and the model. `left_out` counts rows of other films.
    """

    target: str
    films: int
    left_out: int
    accuracy: dict[str, Differences]
    agreement: dict[tuple[str, str], dict[str, Figure]]
    roc: dict[str, Curve | None] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "films": self.films,
            "left_out": self.left_out,
            "accuracy": {rater: as_dicts(figures) for rater, figures in self.accuracy.items()},
            "agreement": [{"between": pair, "figures": as_dicts(of)} for pair, of in self.agreement.items()],
            "roc": self.roc,
        }


@dataclass(frozen=True)
class _Film:
    """`positive` is the truth of the target: None if unknown, or of a class on neither side."""

    patient: int
    positive: bool | None
    by: dict[str, Opinion]
    dice: _Dice


def reader_study(
    evaluation: Evaluation,
    ratings: Manifest | str | Path,
    *,
    target: str = "pneumonia",
    progress: Progress = silent,
) -> Study:
    """Set people's ratings and masks beside the model that was evaluated, whose masks must be saved files.

    `ratings` is a manifest with a row for each `file` and `rater`, and any of: `rating` (a number that rises
    with suspicion of `target`), labels, severities and masks. `target` is "pneumonia" or a grouping.
    """
    ratings = ratings if isinstance(ratings, Manifest) else read_manifest(ratings)
    aim = Grouping("pneumonia", ("1",)) if target.lower() == "pneumonia" else Grouping.parse(target)
    cases = {film_key(case.row.file): case for case in evaluation.cases if case.row.label("frontal") != "0"}
    if target.lower() != "pneumonia":
        aim.check(sorted({(case.row.label(aim.column) or "").casefold() for case in cases.values()} - {""}))
    heads = [head for case in cases.values() for head in case.classes]
    columns = list(dict.fromkeys(["pneumonia", "grade", "triage", aim.column, *heads]))
    raters = ratings_by_rater(ratings, cases, columns)
    rated = [key for key in cases if any(key in rows for rows in raters.values())]
    drawn = {name for case in cases.values() for name in case.masks_given & case.mask_files.keys()}

    def gather(key: str) -> _Film:
        by = {TRUTH: opinion_of_row(cases[key].row, aim, columns)}
        by |= {
            rater: opinion_of_row(rows[key], aim, columns) for rater, rows in raters.items() if key in rows
        }
        by[MODEL] = opinion_of_model(cases[key], aim)
        on_a_side = not aim.negative or by[TRUTH].labels.get(aim.column) in aim.positive + aim.negative
        return _Film(cases[key].patient, by[TRUTH].called if on_a_side else None, by, _dice(by, drawn))

    films = []
    for film in threaded(gather, rated):
        films.append(film)
        progress("Comparing raters", len(films), len(rated))
    figures = partial(_figures, evaluation.bootstrap)
    accuracy = {
        rater: differences(figures(_accuracy(films, MODEL, rater)), figures(_accuracy(films, rater, rater)))
        for rater in raters
    }
    agreement = {
        pair: figures(_agreement(films, columns, *pair)) for pair in combinations([*raters, MODEL], 2)
    }
    if not any([*accuracy.values(), *agreement.values()]):
        raise HilumError(
            f"{ratings.path} has nothing to compare: it needs a rating, labels, a severity or masks"
        )
    known = [film for film in films if film.positive is not None]
    roc = {who: roc_curve(_scores(known, who), _truth(known)) for who in (MODEL, *raters)}
    left_out = len({(row.label("rater"), film_key(row.file)) for row in ratings}) - sum(
        map(len, raters.values())
    )
    return Study(target, len(films), left_out, accuracy, agreement, roc)


def _figures(bootstrap: Bootstrap, measures: Iterable[Measure]) -> dict[str, Figure]:
    return {name: figure for measure in measures for name, figure in bootstrap.figures(measure).items()}


def _dice(by: dict[str, Opinion], drawn_by_model: set[str]) -> _Dice:
    """Dice of each two masks; NaN if both are empty, or against a truth that is."""
    dice = {}
    for name in MASK_COLUMNS:
        masks = {who: open_mask(opinion.masks[name]) for who, opinion in by.items() if name in opinion.masks}
        if name in drawn_by_model:
            masks.setdefault(MODEL, np.zeros((1, 1), bool))
        for a, b in combinations(masks, 2):
            shared = overlap(masks[a], masks[b])
            dice[name, a, b] = np.nan if a == TRUTH and not shared.true else shared.dice
    return dice


def _scores(films: list[_Film], who: str) -> np.ndarray:
    return np.array([film.by.get(who, Opinion()).score for film in films], float)


def _truth(films: list[_Film]) -> np.ndarray:
    return np.array([film.positive for film in films], bool)


def _measure(name: str, films: list[_Film], answered: Iterable[bool], **figures: Any) -> Measure:
    def values(weights: np.ndarray) -> dict[str, np.ndarray]:
        return {figure: of(weights) for figure, of in figures.items()}

    return Measure(name, patients_of(films), np.fromiter(answered, bool), values)


def _accuracy(films: list[_Film], who: str, rater: str) -> Iterator[Measure]:
    """How right `who` is on the films to which `rater` gave each kind of answer."""
    films = [film for film in films if rater in film.by]
    scored = [film for film in films if film.positive is not None and not np.isnan(film.by[rater].score)]
    scores = _scores(scored, who)
    ranking = partial(ranking_figures, scores=scores, truth=_truth(scored))
    decided = [film for film in films if film.positive is not None and film.by[rater].called is not None]
    answered = np.array([film.by[who].called is not None for film in decided], bool)
    called = np.where(answered, np.array([f.by[who].called for f in decided], bool), ~_truth(decided))
    if not np.isnan(scores).all():
        yield Measure("target", patients_of(scored), ~np.isnan(scores), ranking)
    if answered.any():
        decisions = partial(decision_figures, called=called, truth=_truth(decided))
        yield Measure("target", patients_of(decided), answered, decisions)
    for name in MASK_COLUMNS:
        masked = [film for film in films if (name, TRUTH, rater) in film.dice]
        dice = np.array([film.dice.get((name, TRUTH, who), np.nan) for film in masked])
        yield _measure(
            name, masked, (name in f.by[who].masks for f in masked), dice=partial(mean, values=dice)
        )


def _agreement(films: list[_Film], columns: list[str], a: str, b: str) -> Iterator[Measure]:
    """`a` is a person. Where `b` is the model, a film that it did not answer is a disagreement."""
    films = [film for film in films if a in film.by and b in film.by]
    for column in columns:
        both = [f for f in films if column in f.by[a].labels and (column in f.by[b].labels or b == MODEL)]
        first, second = (np.array([f.by[who].labels.get(column, NO_ANSWER) for f in both]) for who in (a, b))
        if any(column in film.by[b].labels for film in both):
            agreed = partial(mean, values=first == second)
            yield _measure(
                column, both, second != NO_ANSWER, kappa=partial(kappa, a=first, b=second), agreed=agreed
            )
    numbers = {c: [[f.by[who].severity.get(c, np.nan) for f in films] for who in (a, b)] for c in SEVERITIES}
    for column, pair in (numbers | {"rating": [_scores(films, a), _scores(films, b)]}).items():
        first, second = np.array(pair, float)
        kept = ~np.isnan(first if b == MODEL else first + second)
        both, first, second = (
            [f for f, keep in zip(films, kept, strict=True) if keep],
            first[kept],
            second[kept],
        )
        figures = {"spearman": partial(correlation, a=first, b=second, ranks=True)}
        if column != "rating":
            figures["pearson"] = partial(correlation, a=first, b=second)
        elif b != MODEL:
            figures["weighted_kappa"] = partial(kappa, a=first, b=second, quadratic=True)
        yield _measure(column, both, ~np.isnan(second), **figures)
    for name in MASK_COLUMNS:
        both = [film for film in films if (name, a, b) in film.dice]
        dice = partial(mean, values=np.array([film.dice[name, a, b] for film in both]))
        answered = (name in film.by[b].masks for film in both)
        yield _measure(name, both, answered, dice=dice, dice_on_positives=partial(dice, among=_truth(both)))
