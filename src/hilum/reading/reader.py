"""Reading films with a model."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from hilum.errors import HilumError
from hilum.film import Film, FilmError, load
from hilum.film.checksum import checksum
from hilum.film.names import printable
from hilum.model.ensemble import Ensemble, Models
from hilum.parallel import cores, threaded
from hilum.reading.explain import parse_explained
from hilum.reading.interpretation import Interpretation
from hilum.reading.prediction import Prediction
from hilum.reading.reading import Reading
from hilum.reading.screening import ScreenedFilm, Unsuitable, screen


class Reader:
    """Reads films with the shipped model, a model folder, or several with `weights`, from any thread.

    `min_score` is the least score of a listed lesion, for listing faint ones too; `top` is the most to list
    for each finding. `tta` reads the mirror image too. `explain` names the class whose activation map is
    wanted. `threads` work on each pass of a network: more than one pays only for a single film. `notes` say
    whether a GPU is used, where ONNX Runtime is built for one.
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
        self.min_score, self.top = min_score, top
        self.explained = explain and parse_explained(explain, self.card)

    def read(
        self, film: str | os.PathLike[str] | Film, *, age: float | None = None, view: str | None = None
    ) -> Reading:
        """One film's reading. A file that cannot be read gives the status `error`, and raises nothing.

        The patient's `age` in years and the `view`, such as AP, take the place of the header's.
        """
        about: dict[str, Any] = {}
        if not isinstance(film, Film):
            path = Path(film)
            try:
                film = load(path, detail=self.card.input.detail)
            except FilmError as error:
                return Reading(source=printable(path), status="error", reason=str(error), model=self.name)
            about["checksum"] = checksum(path)
        film = replace(film, age=film.age if age is None else age, view=view or film.view)
        about |= {"source": printable(film.source), "width": film.width, "height": film.height}
        try:
            found = self._interpret(screen(self.ensemble.models, film), film)
        except Unsuitable as reason:
            found = {"status": "unsuitable", "reason": str(reason)}
        return Reading(model=self.name, film=film, **about, **found)

    def read_many(self, films: Iterable[str | os.PathLike[str] | Film]) -> Iterator[Reading]:
        """The readings, in order, made on all cores as they are asked for."""
        if isinstance(films, str | os.PathLike):
            raise HilumError("read_many takes a list of films, such as Path(folder).rglob('*.dcm')")
        return threaded(self.read, films)

    def _interpret(self, screened: ScreenedFilm, film: Film) -> dict[str, Any]:
        prediction = Prediction(self.ensemble, screened)
        interpretation = Interpretation(prediction, self.card, film, screened.frame, self.min_score, self.top)
        fields = interpretation.fields()
        if corrections := screened.orientation.sentences():
            fields |= {"orientation": screened.orientation, "corrections": corrections}
        return fields | (interpretation.explained(*self.explained) if self.explained else {})


@cache
def _shipped_reader() -> Reader:
    return Reader(threads=min(cores(), 4))


def read(film: str | os.PathLike[str] | Film) -> Reading:
    """Read one film, given as a path or a `Film`, with the shipped model."""
    return _shipped_reader().read(film)
