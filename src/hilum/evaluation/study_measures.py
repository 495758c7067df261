"""The figures of a reader study: accuracy against the truth, and agreement between two who rate."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hilum.evaluation.bootstrap import Measure, patients_of
from hilum.evaluation.decisions import NO_ANSWER, decision_figures, decision_shares, ranking_figures
from hilum.evaluation.ratings import MODEL, SEVERITIES, TRUTH, Questions, Rating
from hilum.evaluation.weighted import correlation, kappa, mean

Dice = dict[tuple[str, str, str], float]
"""By the mask's name and the two who drew it."""


@dataclass(frozen=True)
class RatedFilm:
    """`positive` is the truth of the target: None if it is unknown, or of a class on neither side."""

    patient: int
    positive: bool | None
    by: dict[str, Rating]
    dice: Dice


def scores_of(films: list[RatedFilm], who: str) -> np.ndarray:
    return np.array([film.by[who].score if who in film.by else np.nan for film in films])


def truth_of(films: list[RatedFilm]) -> np.ndarray:
    return np.array([film.positive for film in films], bool)


def accuracy(films: list[RatedFilm], asked: Questions, who: str, raters: Sequence[str]) -> Iterator[Measure]:
    """How right `who` is, on the films to which any of the `raters` gave each kind of answer."""

    def known(is_answer: Callable[[Rating], bool]) -> list[RatedFilm]:
        rated = (f for f in films if any(is_answer(f.by[rater]) for rater in raters if rater in f.by))
        return [film for film in rated if film.positive is not None]

    scored = known(lambda rating: not np.isnan(rating.score))
    scores = scores_of(scored, who)
    if not np.isnan(scores).all():
        ranking = partial(ranking_figures, scores=scores, truth=truth_of(scored))
        yield Measure("target", patients_of(scored), ~np.isnan(scores), ranking)

    decided = known(lambda rating: rating.called is not None)
    calls, truth = [film.by[who].called for film in decided], truth_of(decided)
    answered = np.array([call is not None for call in calls], bool)
    if answered.any():
        decisions = partial(
            decision_figures, called=np.where(answered, np.array(calls, bool), ~truth), truth=truth
        )
        yield Measure("target", patients_of(decided), answered, decisions, shares=decision_shares(truth))

    for name in asked.masks:
        masked = [
            film
            for film in films
            if any((name, TRUTH, rater) in film.dice for rater in raters) and (name, TRUTH, who) in film.dice
        ]
        yield _dice(masked, name, TRUTH, who)


def agreement(films: list[RatedFilm], asked: Questions, a: str, b: str) -> Iterator[Measure]:
    """`a` is a person. Where `b` is the model, the films that it did not answer stay in."""
    films = [film for film in films if a in film.by and b in film.by]
    for column in asked.labels:
        if any(column in film.by[b].labels for film in films):
            yield _labels(films, column, a, b)
    yield _numbers(films, "rating", scores_of(films, a), scores_of(films, b), b == MODEL)
    for column in SEVERITIES:
        first, second = (np.array([f.by[who].severity.get(column, np.nan) for f in films]) for who in (a, b))
        yield _numbers(films, column, first, second, b == MODEL)
    for name in asked.masks:
        masked = [film for film in films if (name, a, b) in film.dice]
        yield _dice(masked, name, a, b)
        yield _dice([film for film in masked if film.positive], name, a, b, "dice_on_positives")


def _measure(
    name: str, films: list[RatedFilm], answered: Iterable[bool], **figures: Callable[[np.ndarray], np.ndarray]
) -> Measure:
    def values(weights: np.ndarray) -> dict[str, np.ndarray]:
        return {figure: of(weights) for figure, of in figures.items()}

    return Measure(name, patients_of(films), np.fromiter(answered, bool), values)


def _labels(films: list[RatedFilm], column: str, a: str, b: str) -> Measure:
    both = [f for f in films if column in f.by[a].labels and (column in f.by[b].labels or b == MODEL)]
    first, second = (np.array([f.by[who].labels.get(column, NO_ANSWER) for f in both], str) for who in (a, b))
    figures = {"kappa": partial(kappa, a=first, b=second), "agreed": partial(mean, values=first == second)}
    return _measure(column, both, second != NO_ANSWER, **figures)


def _numbers(
    films: list[RatedFilm], column: str, first: np.ndarray, second: np.ndarray, model: bool
) -> Measure:
    kept = np.flatnonzero(~np.isnan(first if model else first + second))
    first, second = first[kept], second[kept]
    figures = {"spearman": partial(correlation, a=first, b=second, ranks=True)}
    if column != "rating":
        figures["pearson"] = partial(correlation, a=first, b=second)
    elif not model:
        figures["weighted_kappa"] = partial(kappa, a=first, b=second, quadratic=True)
    return _measure(column, [films[index] for index in kept], ~np.isnan(second), **figures)


def _dice(films: list[RatedFilm], name: str, a: str, b: str, figure: str = "dice") -> Measure:
    films = [film for film in films if not np.isnan(film.dice[name, a, b])]
    dice = partial(mean, values=np.array([film.dice[name, a, b] for film in films]))
    return _measure(name, films, (name in film.by[b].masks for film in films), **{figure: dice})
