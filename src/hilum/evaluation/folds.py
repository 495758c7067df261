"""Summing up the readings of several folds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from hilum.evaluation.bootstrap import Metric, interval
from hilum.evaluation.paired import Paired
from hilum.evaluation.results import FOLD, Evaluation, Scores
from hilum.evaluation.subgroups import SEEN


def pooled(folds: Mapping[str, Paired]) -> Paired | None:
    """The folds' readings as one set, each row marked with its fold; None if two folds read the same film."""
    read = [
        (name, key) for name, fold in folds.items() for key, c in fold.cases.items() if c.status != "missing"
    ]
    fold_of = {key: name for name, key in read}
    if len(fold_of) < len(read):
        return None
    first, cases = next(iter(folds.values())), {}
    for key in first.cases:
        case = (folds[fold_of[key]] if key in fold_of else first).cases[key]
        cases[key] = replace(case, row=case.row.updated(fold=fold_of.get(key)))
    unmatched = [source for fold in folds.values() for source in fold.unmatched]
    loose = [source for fold in folds.values() for source in fold.loosely_matched]
    return Paired(
        cases, unmatched, loose, list(dict.fromkeys(n for fold in folds.values() for n in fold.notes))
    )


def averaged(folds: Mapping[str, Evaluation]) -> Evaluation:
    """The mean of several models' figures on the same films. Curves and cases are the first model's."""
    each = list(folds.values())
    by = {
        column: {name: _mean_scores([fold.by[column][name] for fold in each]) for name in groups}
        for column, groups in each[0].by.items()
        if column != SEEN  # each model has seen other films
    }
    times = Counter(note for fold in each for note in fold.notes)
    notes = [
        note if times[note] == len(each) else f"{name}: {note}"
        for name in folds
        for note in folds[name].notes
    ]
    first = (
        f"The {len(each)} folds read some of the same films, so each is scored on all, and figures are their "
        f"mean. Counts are their sum. Curves, confusion matrices and worst cases are of {next(iter(folds))}."
    )
    return replace(
        each[0],
        models=tuple(dict.fromkeys(model for fold in each for model in fold.models)),
        overall=_mean_scores([fold.overall for fold in each]),
        by=by | {FOLD: {name: fold.overall for name, fold in folds.items()}},
        notes=[first, *dict.fromkeys(notes)],
    )


def _mean_scores(folds: Sequence[Scores]) -> Scores:
    counts = {name: sum(fold.counts[name] for fold in folds) for name in folds[0].counts}
    shared = [name for name in folds[0].figures if all(name in fold.figures for fold in folds)]
    figures = {name: _mean_figure([fold.figures[name] for fold in folds]) for name in shared}
    return Scores(counts | {"patients": folds[0].counts["patients"]}, figures)


def _mean_figure(folds: Sequence[Metric]) -> Metric:
    draws = np.mean([fold.draws for fold in folds], axis=0)
    low, high = interval(draws)
    if low == high:
        low = high = None
    value = float(np.mean([fold.value for fold in folds]))
    films, unanswered = sum(fold.films for fold in folds), sum(fold.unanswered for fold in folds)
    answered = np.array(
        [fold.answered_only if fold.unanswered else fold.value for fold in folds], float
    ).mean()
    without = float(answered) if unanswered and not np.isnan(answered) else None
    return Metric(value, low, high, films, unanswered, without, draws)
