"""A reader study: several people against each other, against the model, and beside it against the truth."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from hilum.data import Manifest, ManifestSource, read_manifest
from hilum.errors import HilumError
from hilum.evaluation.bootstrap import Bootstrap, Measure, Metric
from hilum.evaluation.cases import Case
from hilum.evaluation.comparison import Differences, as_dicts, differences
from hilum.evaluation.curves import Curve, roc_curve
from hilum.evaluation.overlap import open_mask, overlap
from hilum.evaluation.pairing import film_key
from hilum.evaluation.ratings import (
    MODEL,
    TRUTH,
    Questions,
    Rating,
    rating_of_model,
    rating_of_row,
    ratings_by_rater,
)
from hilum.evaluation.results import Evaluation
from hilum.evaluation.scope import Grouping
from hilum.evaluation.study_measures import Dice, RatedFilm, accuracy, agreement, scores_of, truth_of
from hilum.parallel import Progress, silent, threaded
from hilum.vocabulary import FINDINGS, LUNGS, PNEUMONIA, finding_name


@dataclass(frozen=True)
class Study:
    """`model` has the model against the truth on all rated films, and `raters` each person on their own.

    `accuracy` pairs the model (first) with a person, on that person's films. `agreement` is between each two
    of the raters and the model. `left_out` counts rows of other films, and `notes` say what could not be
    compared.
    """

    target: str
    films: int
    left_out: int
    notes: list[str]
    model: dict[str, Metric]
    raters: dict[str, dict[str, Metric]]
    accuracy: dict[str, Differences]
    agreement: dict[tuple[str, str], dict[str, Metric]]
    roc: dict[str, Curve | None] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "films": self.films,
            "left_out": self.left_out,
            "notes": self.notes,
            "model": as_dicts(self.model),
            "raters": {rater: as_dicts(figures) for rater, figures in self.raters.items()},
            "accuracy": {rater: as_dicts(figures) for rater, figures in self.accuracy.items()},
            "agreement": [{"between": pair, "figures": as_dicts(of)} for pair, of in self.agreement.items()],
            "roc": self.roc,
        }


def reader_study(
    evaluation: Evaluation,
    ratings: ManifestSource,
    *,
    target: str = PNEUMONIA,
    progress: Progress = silent,
) -> Study:
    """Set people's ratings and masks beside the model that was evaluated, whose masks must be saved files.

    `ratings` is a manifest with a row for each `file` and `rater`, and any of: `rating` (a number that rises
    with suspicion of `target`), labels, severities and masks. `target` is a finding or a grouping.
    """
    ratings = read_manifest(ratings)
    cases = {film_key(case.row.file): case for case in evaluation.cases if case.row.label("frontal") != "0"}
    asked = _questions(target, ratings, list(cases.values()))
    aim, (raters, left_out) = asked.target, ratings_by_rater(ratings, cases, asked)
    rated = [key for key in cases if any(key in rows for rows in raters.values())]
    drawn = {name for case in cases.values() for name in case.masks_given & case.mask_files.keys()}

    def gather(key: str) -> RatedFilm:
        by = {TRUTH: rating_of_row(cases[key].row, asked)}
        by |= {rater: rating_of_row(rows[key], asked) for rater, rows in raters.items() if key in rows}
        by[MODEL] = rating_of_model(cases[key], aim)
        on_a_side = not aim.negative or by[TRUTH].labels.get(aim.column) in aim.positive + aim.negative
        return RatedFilm(
            cases[key].patient, by[TRUTH].called if on_a_side else None, by, _dice(by, asked.masks, drawn)
        )

    films = []
    for film in threaded(gather, rated):
        films.append(film)
        progress("Comparing raters", len(films), len(rated))
    figures = partial(_figures, evaluation.bootstrap)
    alone = {rater: figures(accuracy(films, asked, rater, [rater])) for rater in raters}
    accuracies = {
        rater: differences(figures(accuracy(films, asked, MODEL, [rater])), alone[rater]) for rater in raters
    }
    agreements = {pair: figures(agreement(films, asked, *pair)) for pair in combinations([*raters, MODEL], 2)}
    if not any([*alone.values(), *agreements.values()]):
        raise HilumError(
            f"{ratings.path} has nothing to compare: it needs a rating, labels, a severity or masks"
        )
    known = [film for film in films if film.positive is not None]
    roc = {who: roc_curve(scores_of(known, who), truth_of(known)) for who in (MODEL, *raters)}
    model = figures(accuracy(films, asked, MODEL, list(raters)))
    notes = list(_notes(films, aim.column, left_out))
    return Study(target, len(films), left_out, notes, model, alone, accuracies, agreements, roc)


def _questions(target: str, ratings: Manifest, cases: list[Case]) -> Questions:
    """The target, and the other labels and masks that the ratings have a column for."""
    known = dict.fromkeys([PNEUMONIA, *FINDINGS, *(name for case in cases for name in case.findings)])
    rated = {finding_name(column) for column in ratings.columns} | {PNEUMONIA}
    heads = ["grade", "triage", *(head for case in cases for head in case.classes)]
    findings = [name for name in known if name in rated and name not in heads]
    if "=" in target:
        aim = Grouping.parse(target)
        aim.check(sorted({(case.row.label(aim.column) or "").casefold() for case in cases} - {""}))
        heads += [aim.column] * (aim.column not in findings)
    else:
        aim = Grouping(finding_name(target), ("1",))
        if aim.column not in {
            *known,
            *(finding_name(column) for case in cases[:1] for column in case.row.columns),
        }:
            raise HilumError(
                f"the target {target!r} is neither a finding nor a grouping such as triage=covid"
            )
        findings.append(aim.column)
    stems = dict.fromkeys(column.lower().removesuffix("_mask") for row in ratings for column in row.masks)
    masks = [LUNGS if stem == "lung" else stem for stem in stems]
    return Questions(aim, tuple(dict.fromkeys(findings)), tuple(dict.fromkeys(heads)), tuple(masks))


def _notes(films: list[RatedFilm], column: str, left_out: int) -> Iterator[str]:
    if left_out:
        yield f"Ratings of films that are not scored are left out: {left_out:,}."
    if all(film.positive is None for film in films):
        yield f"The truth gives no {column} for the rated films, so nobody is scored on the target."
    elif np.isnan(scores_of(films, MODEL)).all():
        yield f"The readings give no {column} for the rated films, so only people are scored on the target."


def _figures(bootstrap: Bootstrap, measures: Iterable[Measure]) -> dict[str, Metric]:
    return {name: figure for measure in measures for name, figure in bootstrap.metrics(measure).items()}


def _dice(by: dict[str, Rating], names: Iterable[str], drawn_by_model: set[str]) -> Dice:
    """Dice of each two masks; NaN if both are empty, or against a truth that is."""
    dice = {}
    for name in names:
        masks = {who: open_mask(rating.masks[name]) for who, rating in by.items() if name in rating.masks}
        if name in drawn_by_model:
            masks.setdefault(MODEL, np.zeros((1, 1), bool))
        for a, b in combinations(masks, 2):
            shared = overlap(masks[a], masks[b])
            dice[name, a, b] = np.nan if a == TRUTH and not shared.true else shared.dice
    return dice
