"""What each person in a reader study, the model and the truth say of a film, in one form."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from hilum.data import Manifest, Row
from hilum.data.table import plain_name, read_table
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
) -> tuple[dict[str, dict[str, Row]], int]:
    """Each rater's row for each film, by its key in `cases`; and how many ratings are of other films."""
    ratings.require(["rater"])
    index, others = FilmIndex(case.row for case in cases.values()), set()
    raters: dict[str, dict[str, list[Row]]] = {}
    for row, rater in zip(ratings, _names(ratings), strict=True):
        if rater in ("", MODEL, TRUTH):
            why = f"{rater!r} is taken" if rater else "the cell is empty"
            raise HilumError(f"{ratings.path}, row {row.line}: name the rater; {why}")
        if pixels := row.label("pixel_checksum"):
            key = index.find_pixels(pixels)
        else:
            match = index.find(row.file if film_key(row.file) in cases else str(row.path.absolute()))
            key = match[0] if match else None
        if key is None:
            others.add((rater, film_key(row.file)))
        else:
            raters.setdefault(rater, {}).setdefault(key, []).append(row)
    if not raters:
        raise HilumError(f"no film in {ratings.path} is among those that are scored")
    if len(raters) > MAX_RATERS:
        raise HilumError(f"{ratings.path} has {len(raters):,} raters; the limit is {MAX_RATERS}")
    for films in raters.values():
        require_agreement(
            films, ["rating", *asked.labels, *SEVERITIES, *map(mask_column, asked.masks)], "Keep one a rater"
        )
    rows = {rater: {key: joined(rows) for key, rows in films.items()} for rater, films in raters.items()}
    return rows, len(others)


def _names(ratings: Manifest) -> list[str]:
    """Each row's rater. A manifest reads `NA` as unknown, but here every row has a rater, so it is a name."""
    written: dict[int, str] = {}
    if not all(row.label("rater") for row in ratings) and ratings.path.is_file():
        table = read_table(ratings.path, ["rater"])
        place = list(map(plain_name, table.columns)).index("rater")
        written = {line: cells[place] for line, cells in zip(table.numbers, table.rows, strict=True)}
    return [row.label("rater") or written.get(row.line, "") for row in ratings]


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
