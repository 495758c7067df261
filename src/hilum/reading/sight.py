"""A first look at a film: setting it right, and refusing what is no frontal chest."""

from dataclasses import dataclass, replace

import numpy as np

from hilum.film import Film, preprocess
from hilum.geometry import Frame
from hilum.reading.card import CHECKS
from hilum.reading.lungs import Lungs, find_lungs
from hilum.reading.model import Model, Outputs
from hilum.reading.probability import sigmoid, softmax

_OTHER_MODALITIES = {"CT", "MR", "US", "PT", "NM", "MG"}
_SIDE_VIEWS = {"LL", "RL", "LAT", "LATERAL"}
_LEAST_SIDE = 64
TURNED = {1: "turned 90° clockwise", 2: "turned 180°", 3: "turned 90° anticlockwise"}
_SURE = 0.9  # how sure the network must be of a film that was set right, or that shows only one lung
_LEAST_LUNGS, _MOST_LUNGS = 0.03, 0.75  # shares of the film
_LEAST_CLARITY = 0.8


class Unsuitable(Exception):
    """The film is not one that the model can read; the message says why."""


@dataclass(frozen=True)
class Sight:
    """The network's outputs for the upright film, which `frame` places on the film as it was given."""

    outputs: Outputs
    frame: Frame
    lungs: Lungs | None
    corrections: tuple[str, ...]


def look(model: Model, film: Film) -> Sight:
    """Run the network, again if the film first has to be turned or inverted. Raises `Unsuitable`."""
    _check_header(film)
    image, frame = preprocess(film.pixels, model.card.input.size, model.card.input.steps)
    x0, y0, x1, y1 = frame.crop
    if image.std() < 0.01 or min(x1 - x0, y1 - y0) < _LEAST_SIDE:
        raise Unsuitable("the image is blank")
    outputs, upright, corrections = model(image), 1.0, []
    if model.card.screens and "class.posture" in outputs:
        posture = softmax(outputs["class.posture"])
        if turns := int(posture[:4].argmax()):
            image, frame = np.rot90(image, -turns), replace(frame, turns=-turns % 4)
            corrections.append(TURNED[turns])
        if outputs["class.polarity"].argmax():
            image = 1 - image
            corrections.append("inverted from a negative")
        if corrections and CHECKS["posture"][posture.argmax()] != "other":
            outputs = model(image)
        upright = softmax(outputs["class.posture"])[0] * softmax(outputs["class.polarity"])[0]
        if upright < (_SURE if corrections else 0.5):
            raise Unsuitable("it does not look like a frontal chest film")
    lungs = find_lungs(sigmoid(outputs["mask.lungs"])) if "mask.lungs" in outputs else None
    if model.card.screens and lungs:
        _check_lungs(lungs, sure=upright >= _SURE)
    return Sight(outputs, frame, lungs, tuple(corrections))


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
