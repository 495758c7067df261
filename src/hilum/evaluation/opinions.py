"""What each person in a reader study, the model and the truth say of a film, in one form."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from hilum.data import Manifest, Row
from hilum.errors import HilumError
from hilum.evaluation.cases import Case
from hilum.evaluation.pairing import FilmIndex, film_key
from hilum.evaluation.scope import Grouping
from hilum.evaluation.truth import joined, require_agreement
from hilum.vocabulary import PNEUMONIA, mask_column

MODEL, TRUTH = "model", "truth"
SEVERITIES = ("extent", "brixia")
MAX_RATERS = 30


@dataclass(frozen=True)
class Rating:
    """`score` rises with suspicion of the target, and `called` is the yes or no to it."""

    score: float = math.nan
    called: bool | None = None
    labels: dict[str, str] = field(default_factory=dict)
    severity: dict[str, float] = field(default_factory=dict)
    masks: dict[str, Path] = field(default_factory=dict)


class Questions(NamedTuple):
    """What raters are compared on: the `target`, and the names of `findings`, `classes` and `masks`."""

    target: Grouping
    findings: tuple[str, ...]
    classes: tuple[str, ...]
    masks: tuple[str, ...]

    @property
    def labels(self) -> list[str]:
        return [*self.findings, *self.classes]


def ratings_by_rater(
    ratings: Manifest, cases: dict[str, Case], asked: Questions
) -> dict[str, dict[str, Row]]:
    """Each rater's row for each film, by the film's key in `cases`. Other films are left out."""
    ratings.require(["rater"])
    index = FilmIndex(case.row for case in cases.values())
    raters: dict[str, dict[str, list[Row]]] = {}
    for row in ratings:
        rater = row.label("rater")
        if rater in (None, MODEL, TRUTH):
            why = f"{rater!r} is taken" if rater else "the cell is empty"
            raise HilumError(f"{ratings.path}, row {row.line}: name the rater; {why}")
        if match := index.find(row.file if film_key(row.file) in cases else str(row.path.absolute())):
            raters.setdefault(str(rater), {}).setdefault(match[0], []).append(row)
    if not raters:
        raise HilumError(f"no film in {ratings.path} is among those that are scored")
    if len(raters) > MAX_RATERS:
        raise HilumError(f"{ratings.path} has {len(raters):,} raters; the limit is {MAX_RATERS}")
    for films in raters.values():
        require_agreement(
            films, ["rating", *asked.labels, *SEVERITIES, *map(mask_column, asked.masks)], "Keep one a rater"
        )
    return {rater: {key: joined(rows) for key, rows in films.items()} for rater, films in raters.items()}


def rating_of_row(row: Row, asked: Questions) -> Rating:
    """Without a `rating`, the yes or no is the score."""
    target = asked.target
    sides = target.positive + target.negative
    labels = {name: str(int(has)) for name in asked.findings if (has := row.finding(name)) is not None}
    labels |= {name: label for name in asked.classes if (label := row.class_label(name, sides))}
    called = labels[target.column] in target.positive if target.column in labels else None
    rating = row.number("rating") if "rating" in map(str.lower, row.columns) else called
    return Rating(
        math.nan if rating is None else float(rating),
        called,
        labels,
        {column: number for column in SEVERITIES if (number := row.number(column)) is not None},
        {name: path for name in asked.masks if (path := row.mask(name))},
    )


def rating_of_model(case: Case, target: Grouping) -> Rating:
    classes = {head: given for head, given in case.classes.items() if given}
    labels = {head: max(given, key=given.__getitem__) for head, given in classes.items()}
    for name, answer in case.findings.items():
        classes[name] = {"1": answer.probability, "0": 1 - answer.probability}
        if answer.has_operating_point or (name == PNEUMONIA and not case.priority):
            labels[name] = str(int(answer.is_positive))
    severity = {"extent": case.numbers.get("extent"), "brixia": case.numbers.get("involved")}
    return Rating(
        target.score(classes[target.column]) if target.column in classes else math.nan,
        labels[target.column] in target.positive if target.column in labels else None,
        labels,
        {column: number for column, number in severity.items() if number is not None},
        {name: path for name, path in case.mask_files.items() if name in case.masks_given},
    )
