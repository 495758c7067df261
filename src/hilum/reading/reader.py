"""Reading films with a model."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from hilum.errors import HilumError
from hilum.film import Film, FilmError, load
from hilum.geometry import Frame
from hilum.reading.detections import Detections
from hilum.reading.findings import findings
from hilum.reading.model import Model
from hilum.reading.names import printable
from hilum.reading.probability import softmax
from hilum.reading.reading import Lesion, Reading
from hilum.reading.severity import locate, severity
from hilum.reading.sight import Sight, Unsuitable, look
from hilum.work import cores, threaded

_DIGITS = 6


class Reader:
    """Reads films with a model folder, or with the shipped model. One reader may serve many threads.

    `min_score` is the least score of a listed lesion; by default it is the model's own threshold.
    `threads` work on each pass of the network: more than one pays only for a single film.
    """

    def __init__(
        self, model: str | Path | None = None, *, min_score: float | None = None, threads: int | None = None
    ) -> None:
        if min_score is not None and not 0 <= min_score <= 1:
            raise HilumError(f"the least score of a lesion must be from 0 to 1, not {min_score}")
        self.model = Model(model, threads or 1)
        self.name, self.card = self.model.name, self.model.card
        self.min_score = self.card.lesion_threshold if min_score is None else min_score

    def read(self, film: str | os.PathLike[str] | Film) -> Reading:
        """One film's reading. A file that cannot be read gives the status `error`, and raises nothing."""
        if not isinstance(film, Film):
            try:
                film = load(Path(film), detail=self.card.input.size * 7 // 4)
            except FilmError as error:
                return Reading(source=printable(film), status="error", reason=str(error), model=self.name)
        about: dict[str, Any] = {"source": printable(film.source), "width": film.width, "height": film.height}
        try:
            found = self._interpret(look(self.model, film), film)
        except Unsuitable as reason:
            found = {"status": "unsuitable", "reason": str(reason)}
        return Reading(model=self.name, film=film, **about, **found)

    def read_many(self, films: Iterable[str | os.PathLike[str] | Film]) -> Iterator[Reading]:
        """The readings, in order, made on all cores as they are asked for."""
        if isinstance(films, str):
            raise HilumError("read_many takes a list of films, such as Path(folder).rglob('*.dcm')")
        return threaded(self.read, films)

    def lungs(self, film: Film) -> np.ndarray | None:
        """The lung mask alone, or None if the film is unsuitable."""
        return self.read(film).lungs

    def _interpret(self, sight: Sight, film: Film) -> dict[str, Any]:
        probability, classes = self._probabilities(sight)
        found = findings(sight, probability, self.card.calibration)
        fields: dict[str, Any] = {
            "corrections": sight.corrections or None,
            "pneumonia": found.pneumonia,
            "classes": classes or None,
            "embedding": sight.outputs["embedding"],
        }
        if found.detections:
            fields["lesions"] = tuple(self._lesions(found.detections, sight, film))
            fields["lesion_threshold"] = self.card.lesion_threshold
        if sight.lungs:
            fields["lungs"] = _on_film(sight.lungs.soft, sight.frame)
        if found.opacity is not None:
            soft = cv2.blur(found.opacity.astype(np.float32), (3, 3))
            fields["opacity"] = _on_film(soft.clip(0, sight.lungs.soft if sight.lungs else 1), sight.frame)
            fields["severity"] = severity(found.opacity, sight.lungs) if sight.lungs else None
        return fields

    def _probabilities(self, sight: Sight) -> tuple[float | None, dict[str, dict[str, float]]]:
        """The probability of pneumonia, and those of the classes. The grade `negative` is its complement."""

        def head(name: str) -> np.ndarray:
            return softmax(sight.outputs[f"class.{name}"], self.card.calibration.scalings.get(name))

        pneumonia = (
            round(float(head("pneumonia")[1]), _DIGITS) if "class.pneumonia" in sight.outputs else None
        )
        classes = {}
        for name, labels in self.card.classes.items():
            shares = head(name)
            if name == "grade" and "negative" in labels and pneumonia is not None:
                sick = np.array(labels) != "negative"
                shares = np.where(sick, shares * pneumonia / shares[sick].sum(), 1 - pneumonia)
            classes[name] = dict(zip(labels, shares.round(_DIGITS).tolist(), strict=True))
        return pneumonia, classes

    def _lesions(self, detections: Detections, sight: Sight, film: Film) -> Iterator[Lesion]:
        listed = detections.scores >= self.min_score
        boxes = detections.boxes[listed]
        on_film = sight.frame.put_boxes(boxes).round(1)
        for box, corners, score in zip(boxes, on_film, detections.scores[listed], strict=True):
            side, zone, place = (
                locate(box * len(sight.lungs.mask), sight.lungs) if sight.lungs else [None] * 3
            )
            size = (
                tuple(((corners[2:] - corners[:2]) * film.spacing[::-1]).round(1)) if film.spacing else None
            )
            yield Lesion(
                box=tuple(corners),
                score=round(score, _DIGITS),
                side=side,
                zone=zone,
                place=place,
                size_mm=size,
            )


def _on_film(soft: np.ndarray, frame: Frame) -> np.ndarray:
    """A mask at the film's size. It is enlarged before it is cut, so that its edge is smooth."""
    if not soft.any():
        return np.zeros((frame.height, frame.width), bool)
    return frame.put(np.rint(soft * 255).astype(np.uint8)) > 127


@cache
def _shipped_reader() -> Reader:
    return Reader(threads=min(cores(), 4))


def read(film: str | os.PathLike[str] | Film) -> Reading:
    """Read one film, given as a path or a `Film`, with the shipped model."""
    return _shipped_reader().read(film)
