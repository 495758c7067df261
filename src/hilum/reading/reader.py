"""Reading films with a model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from hilum.errors import HilumError
from hilum.film import Film, FilmError, FilmLike, load
from hilum.film.checksum import checksum
from hilum.film.names import printable
from hilum.film.source import source_of, sources_of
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

    def read(self, film: FilmLike, *, age: float | None = None, view: str | None = None) -> Reading:
        """The reading of one film, in any form that `load` takes.

        A film that cannot be read gives the status `error`. Only an argument that is not clearly one film,
        such as a batch, raises `HilumError`. The patient's `age` in years and the `view`, such as AP, take
        the place of the header's.
        """
        source = source_of(film)
        about: dict[str, Any] = {"source": printable(source.name), "model": self.name}
        try:
            film = load(source, detail=self.card.input.detail)
        except FilmError as error:
            return Reading(status="error", reason=str(error), **about)
        if isinstance(source.content, Path | bytes):
            about["checksum"] = checksum(source.content)
        film = replace(film, age=film.age if age is None else age, view=view or film.view)
        try:
            screened = screen(self.ensemble.models, film)
            if source.may_be_transposed and screened.orientation.turns % 2:  # a turn would leave it mirrored
                film = replace(film, pixels=film.pixels.T.copy())
                screened = screen(self.ensemble.models, film)
            found = self._interpret(screened, film)
        except Unsuitable as reason:
            found = {"status": "unsuitable", "reason": str(reason)}
        return Reading(film=film, width=film.width, height=film.height, **about, **found)

    def read_many(self, films: Iterable[FilmLike]) -> Iterator[Reading]:
        """The readings, in order, made on all cores as they are asked for.

        `films` may be a batch, as an array or tensor. A reading's `source` is its film's path, or else its
        place from 0.
        """
        return threaded(self.read, sources_of(films))

    def _interpret(self, screened: ScreenedFilm, film: Film) -> dict[str, Any]:
        prediction = Prediction(self.ensemble, screened)
        interpretation = Interpretation(prediction, self.card, film, screened.frame, self.min_score, self.top)
        fields = interpretation.fields()
        if corrections := screened.orientation.sentences():
            fields |= {"orientation": screened.orientation, "corrections": corrections}
        return fields | (interpretation.explained(*self.explained) if self.explained else {})


@cache
def _shipped_reader(threads: int) -> Reader:
    return Reader(threads=threads)


def read(film: FilmLike, *, age: float | None = None, view: str | None = None) -> Reading:
    """`Reader.read` with the shipped model: the reading of one film, in any form that `load` takes."""
    return _shipped_reader(min(cores(), 4)).read(film, age=age, view=view)


def read_many(films: Iterable[FilmLike]) -> Iterator[Reading]:
    """`Reader.read_many` with the shipped model: the readings of many films, in order, made on all cores."""
    return _shipped_reader(1).read_many(films)
