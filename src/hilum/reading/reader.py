"""Reading films with a model."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from hilum.errors import HilumError
from hilum.film import Film, FilmError, load
from hilum.geometry import Frame
from hilum.reading.detections import Detections
from hilum.reading.ensemble import DIGITS, Ensemble, Models
from hilum.reading.explain import explanation, parse_explained
from hilum.reading.findings import findings
from hilum.reading.lungs import Lungs
from hilum.reading.names import printable
from hilum.reading.reading import Lesion, Reading
from hilum.reading.severity import locate, severity
from hilum.reading.sight import Sight, Unsuitable, look
from hilum.work import cores, threaded


class Reader:
    """Reads films with the shipped model, a model folder, or several with `weights`, from any thread.

    `min_score` is the least score of a listed lesion, by default the model's own threshold; `top` is the most
    to list. `tta` reads the mirror image too. `explain` names the class whose activation map is wanted.
    `threads` work on each pass of a network: more than one pays only for a single film.
    `notes` say whether a GPU is used, where ONNX Runtime is built for one.
    """

    def __init__(
        self,
        model: Models = None,
        *,
        weights: Sequence[float] | None = None,
        min_score: float | None = None,
        top: int | None = None,
        tta: bool = False,
        explain: str | None = None,
        threads: int = 1,
    ) -> None:
        if min_score is not None and not 0 <= min_score <= 1:
            raise HilumError(f"the least score of a lesion must be from 0 to 1, not {min_score}")
        if top is not None and top < 1:
            raise HilumError(f"the most lesions to list must be at least 1, not {top}")
        self.ensemble = Ensemble(model, weights, tta, threads)
        self.name, self.card = self.ensemble.name, self.ensemble.card
        self.notes = tuple({model.device_note for model in self.ensemble.models if model.device_note})
        self.min_score, self.top = self.card.lesion_threshold if min_score is None else min_score, top
        self.explained = explain and parse_explained(explain, self.card)

    def read(self, film: str | os.PathLike[str] | Film) -> Reading:
        """One film's reading. A file that cannot be read gives the status `error`, and raises nothing."""
        if not isinstance(film, Film):
            path = Path(film)
            try:
                film = load(path, detail=self.card.input.detail)
            except FilmError as error:
                return Reading(source=printable(path), status="error", reason=str(error), model=self.name)
        about: dict[str, Any] = {"source": printable(film.source), "width": film.width, "height": film.height}
        try:
            found = self._interpret(look(self.ensemble.models, film), film)
        except Unsuitable as reason:
            found = {"status": "unsuitable", "reason": str(reason)}
        return Reading(model=self.name, film=film, **about, **found)

    def read_many(self, films: Iterable[str | os.PathLike[str] | Film]) -> Iterator[Reading]:
        """The readings, in order, made on all cores as they are asked for."""
        if isinstance(films, str | os.PathLike):
            raise HilumError("read_many takes a list of films, such as Path(folder).rglob('*.dcm')")
        return threaded(self.read, films)

    def _interpret(self, sight: Sight, film: Film) -> dict[str, Any]:
        opinion = self.ensemble.opinion(sight)
        found, lungs = findings(opinion, self.card.calibration), opinion.lungs
        fields: dict[str, Any] = {
            "corrections": sight.corrections or None,
            "pneumonia": found.pneumonia,
            "classes": opinion.classes or None,
            "embedding": opinion.embedding,
        }
        if found.detections:
            listed = np.flatnonzero(found.detections.scores[: self.top] >= self.min_score)
            fields["lesions"] = tuple(
                _lesion(found.detections, index, self.card.calibration.named_types, sight.frame, lungs, film)
                for index in listed.tolist()
            )
            fields["lesion_threshold"] = self.card.lesion_threshold
        if lungs:
            fields["lungs"] = _mask_on_film(lungs.soft, sight.frame)
        if found.opacity is not None:
            soft = cv2.blur(found.opacity.astype(np.float32), (3, 3)).clip(0, lungs.soft if lungs else 1)
            fields["opacity"] = _mask_on_film(soft, sight.frame)
            fields["severity"] = severity(found.opacity, lungs) if lungs else None
        if self.explained:
            fields["explanation"], heat = explanation(opinion, self.card, *self.explained)
            fields["heat"] = _on_film(heat, sight.frame)
        return fields


def _lesion(
    found: Detections, index: int, named: Sequence[str], frame: Frame, lungs: Lungs | None, film: Film
) -> Lesion:
    box, (kind, chance) = found.boxes[index], found.type_of(index, named)
    corners = frame.put_boxes(box[None])[0].round(1)
    side, zone, place = locate(box * len(lungs.mask), lungs) if lungs else [None] * 3
    size = tuple(((corners[2:] - corners[:2]) * film.spacing[::-1]).round(1)) if film.spacing else None
    return Lesion(
        box=tuple(corners),
        score=round(found.scores[index], DIGITS),
        type=kind,
        type_probability=chance,
        side=side,
        zone=zone,
        place=place,
        size_mm=size,
    )


def _on_film(soft: np.ndarray, frame: Frame) -> np.ndarray:
    """Values of 0 to 1 in the frame, as bytes on the film."""
    return frame.put(np.rint(soft * 255).astype(np.uint8))


def _mask_on_film(soft: np.ndarray, frame: Frame) -> np.ndarray:
    """Where the values are over a half. They are cut at the film's size, in place, for a smooth edge."""
    if not soft.any():
        return np.zeros((frame.height, frame.width), bool)
    levels = _on_film(soft, frame)
    return cv2.threshold(levels, 127, 1, cv2.THRESH_BINARY, levels)[1].view(bool)


@cache
def _shipped_reader() -> Reader:
    return Reader(threads=min(cores(), 4))


def read(film: str | os.PathLike[str] | Film) -> Reading:
    """Read one film, given as a path or a `Film`, with the shipped model."""
    return _shipped_reader().read(film)
