"""Labelled films beside what a model's networks say of them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from hilum.data import Box, Row
from hilum.errors import HilumError
from hilum.film import FilmError, load
from hilum.model.card import Card
from hilum.model.ensemble import Ensemble
from hilum.model.model import Outputs
from hilum.parallel import Progress, threaded
from hilum.reading.detections import Detections
from hilum.reading.prediction import Prediction
from hilum.reading.screening import Unsuitable, screen
from hilum.vocabulary import PNEUMONIA


@dataclass(frozen=True)
class Observation:
    """One film. `labels` has the index of its class in each head that it has a label for.

    `logits` are each model's for its class heads. `detections` are in the film's pixels, scored without
    regard to those, for each finding of which the film has `true_boxes`, and for pneumonia also if it has
    none.
    """

    row: Row
    labels: dict[str, int]
    true_boxes: dict[str, tuple[Box, ...]]
    logits: Sequence[Outputs] = ()
    detections: dict[str, Detections] = field(default_factory=dict)

    @property
    def patient(self) -> str:
        return self.row.patient or self.row.file


def labelled_films(rows: Sequence[Row], card: Card, must_agree: bool) -> list[Observation]:
    """Each film that has a label for the model, once, with the labels of all its rows. The first row wins."""
    films: dict[str, Observation] = {}
    for row in rows:
        boxes = {name: own for name in card.heads.boxed if (own := row.boxes_of(name)) is not None}
        given = Observation(row, _labels(row, card), boxes)
        first = films.get(file := os.path.realpath(row.path), given)
        for head, label in given.labels.items() if must_agree else ():
            if (known := first.labels.get(head, label)) != label:
                classes = card.heads.classes[head]
                raise HilumError(
                    f"{row.manifest}: {first.row.file} has the labels {classes[known]} and {classes[label]} "
                    f"in the column {head}; keep one of its rows"
                )
        films[file] = Observation(first.row, given.labels | first.labels, boxes | first.true_boxes)
    return [film for film in films.values() if film.labels or film.true_boxes]


def _labels(row: Row, card: Card) -> dict[str, int]:
    labels = {
        name: int(present) for name in card.heads.findings if (present := row.finding(name)) is not None
    }
    for head, classes in card.classes.items():
        if (label := row.class_label(head, classes)) in classes:
            labels[head] = classes.index(label)
    return labels


def observe(ensemble: Ensemble, films: Sequence[Observation], progress: Progress) -> list[Observation]:
    """The films that can be read, with their logits and detections."""

    def run(film: Observation) -> Observation | None:
        row = film.row
        try:
            screened = screen(ensemble.models, load(row.path, detail=ensemble.card.input.detail))
        except Unsuitable:
            return None
        except FilmError as error:
            raise HilumError(f"{row.manifest}, row {row.line}, {row.file}: {error}") from error
        prediction = Prediction(ensemble, screened)
        logits = [
            {n: each for n, each in own.items() if n.startswith("class.")} for own in prediction.outputs
        ]
        detections = {
            name: replace(found, boxes=screened.frame.put_boxes(found.boxes))
            for name, boxes in film.true_boxes.items()
            if (boxes or name == PNEUMONIA) and (found := prediction.detections(name))
        }
        return replace(film, logits=logits, detections=detections)

    observed = []
    for done, film in enumerate(threaded(run, films), 1):
        observed += [film] if film else []
        progress("Calibrating", done, len(films))
    return observed
