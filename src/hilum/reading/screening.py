"""Screening a film: correcting its orientation, and refusing what is not a frontal chest film."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hilum.film import Film, frame_of, preprocess
from hilum.geometry import Frame
from hilum.model.card import CHECKS, Input
from hilum.model.model import Model, Outputs
from hilum.model.probability import sigmoid, softmax
from hilum.reading.lungs import Lungs, find_lungs
from hilum.reading.orientation import UPRIGHT, Orientation

_OTHER_MODALITIES = {"CT", "MR", "US", "PT", "NM", "MG"}
_SIDE_VIEWS = {"LL", "RL", "LAT", "LATERAL"}
_LEAST_SIDE = 64
_SURE = 0.9  # how sure the network must be of a film that was corrected, or that shows only one lung
_LEAST_LUNGS, _MOST_LUNGS = 0.03, 0.75  # shares of the film
_LEAST_CLARITY = 0.8


class Unsuitable(Exception):
    """The film is not one that the model can read; the message says why."""


@dataclass
class ScreenedFilm:
    """A film, bone bright, and the `frame` in which it is upright. Each model runs on it at most once."""

    pixels: np.ndarray
    frame: Frame
    orientation: Orientation = UPRIGHT
    _outputs: dict[str, Outputs] = field(default_factory=dict, init=False)
    _lungs: dict[str, Lungs] = field(default_factory=dict, init=False)

    def input(self, settings: Input, guide: Model | None = None) -> np.ndarray:
        lungs = self.lungs(guide) if guide and settings.needs_lungs else None
        return preprocess(
            self.pixels, self.frame, settings.size, settings.streams, lungs.soft if lungs else None
        )

    def outputs(self, model: Model) -> Outputs:
        if model.name not in self._outputs:
            self._outputs[model.name] = model(self.input(model.card.input, model.guide))
        return self._outputs[model.name]

    def lungs(self, model: Model) -> Lungs | None:
        """The lungs as a model finds them, or failing that its guide."""
        if "lungs" not in model.card.heads.masks:
            return self.lungs(model.guide) if model.guide else None
        if model.name not in self._lungs:
            self._lungs[model.name] = find_lungs(sigmoid(self.outputs(model)["mask.lungs"]))
        return self._lungs[model.name]

    def first_lungs(self, models: Sequence[Model]) -> Lungs | None:
        """The lungs of the first of the models that gives them."""
        return next(filter(None, map(self.lungs, models)), None)


def screen(models: Sequence[Model], film: Film) -> ScreenedFilm:
    """The film made upright, by the first model or guide that screens. Raises `Unsuitable`."""
    screened = _upright(models, film)
    if not film.mirrored:
        return screened
    lungs = screened.first_lungs(models)
    if lungs and lungs.heart_lies_as_usual():  # a device may write one orientation on all
        screened.orientation = screened.orientation.model_copy(update={"header_overruled": True})
        return screened
    mirrored = screened.orientation.model_copy(update={"mirrored": True})
    return ScreenedFilm(screened.pixels, replace(screened.frame, mirrored=True), mirrored)


def _upright(models: Sequence[Model], film: Film) -> ScreenedFilm:
    _check_header(film)
    screened = ScreenedFilm(film.pixels, frame_of(film.pixels))
    x0, y0, x1, y1 = screened.frame.crop
    if min(x1 - x0, y1 - y0) < _LEAST_SIDE or _is_flat(film.pixels[y0:y1, x0:x1]):
        raise Unsuitable("the image is blank")
    screens = [each for model in models for each in (model, model.guide) if each and each.card.screens]
    screens.sort(key=lambda model: ("posture" not in model.card.heads.classes, not model.card.heads.masks))
    if not screens:
        return screened
    screener, upright = screens[0], 1.0
    if "posture" in screener.card.heads.classes:
        screened = _corrected(screened, screened.outputs(screener))
        upright = math.prod(softmax(screened.outputs(screener)[f"class.{check}"])[0] for check in CHECKS)
        if upright < (_SURE if screened.orientation != UPRIGHT else 0.5):
            raise Unsuitable("it does not look like a frontal chest film")
    if "lungs" in screener.card.heads.masks and (lungs := screened.lungs(screener)):
        _check_lungs(lungs, sure=upright >= _SURE)
    return screened


def _is_flat(pixels: np.ndarray) -> bool:
    """A coarse grid settles it for nearly every film."""
    return all(np.ptp(pixels[::step, ::step]) == 0 for step in (64, 4))


def _corrected(screened: ScreenedFilm, outputs: Outputs) -> ScreenedFilm:
    turns = int(outputs["class.posture"].argmax())
    if CHECKS["posture"][turns] == "other":
        return screened
    orientation = Orientation(turns=-turns % 4, inverted=bool(outputs["class.polarity"].argmax()))
    if orientation == UPRIGHT:
        return screened
    pixels = 1 - screened.pixels if orientation.inverted else screened.pixels
    return ScreenedFilm(pixels, replace(screened.frame, turns=orientation.turns), orientation)


def _check_header(film: Film) -> None:
    if (modality := (film.modality or "").upper()) in _OTHER_MODALITIES:
        raise Unsuitable(f"its modality is {modality}, not a chest radiograph")
    if (film.view or "").upper() in _SIDE_VIEWS:
        raise Unsuitable("its header says that it is a lateral view")
    if min(film.width, film.height) < _LEAST_SIDE:
        raise Unsuitable(f"it is too small to read: {film.width} by {film.height} pixels")


def _check_lungs(lungs: Lungs, sure: bool) -> None:
    """Lungs are plausible if they are of a lung's size, clearly outlined, and side by side."""
    if not _LEAST_LUNGS < lungs.mask.mean() < _MOST_LUNGS or lungs.soft[lungs.mask].mean() < _LEAST_CLARITY:
        raise Unsuitable("no plausible lungs were found")
    smaller, larger = sorted(side.sum() for side in lungs.sides.values())
    if smaller < 0.15 * larger and not sure:  # a white-out hides a lung, but still looks like a chest
        raise Unsuitable("only one lung was found, as on a lateral view")
