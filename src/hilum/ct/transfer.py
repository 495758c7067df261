"""Carrying a CT's lesions to a real film of the same patient, by way of a synthetic one."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, get_args

import numpy as np

from hilum.ct.anatomy import coarse
from hilum.ct.chest import Chest, Projection
from hilum.ct.pose import Pose, View
from hilum.ct.registration import Fit, LungField, likeness, pull, refine, register
from hilum.errors import HilumError
from hilum.film import Film
from hilum.geometry import resize
from hilum.reading import Reader
from hilum.reading.sight import Sight, Unsuitable, look
from hilum.work import threaded

Criterion = Literal["information", "overlap"]

MIN_SCORE = 0.4
"""A little above what other patients' films reach."""

_MIN_OVERLAP = 0.5  # low enough for a film on which one lung is white
_WORKING, _FINAL = 256, 1024  # pixels a side for registration, and for the mask


@dataclass(frozen=True, eq=False)
class Transfer:
    """The CT's lesions (`mask`) and `lungs` on the real `film`, at its size, and the synthetic film.

    `score` is the correlation of the two films' detail, 0 to 1.
    `corrections` says how the film was set right.
    """

    film: Film = field(repr=False)
    corrections: tuple[str, ...]
    projection: Projection = field(repr=False)
    mask: np.ndarray = field(repr=False)
    lungs: np.ndarray = field(repr=False)
    score: float
    information: float
    lung_overlap: float

    def failure(self, min_score: float = MIN_SCORE) -> str | None:
        """Why the mask should not be used, if there is a reason."""
        if self.lung_overlap < _MIN_OVERLAP:
            return f"the registration failed: the lungs overlap by only {self.lung_overlap:.0%}"
        if self.score < min_score:
            return (
                f"the registration scores {self.score:.2f}, under {min_score:g}, as another patient's film "
                "would. If the picture shows a good fit, lower --min-score"
            )
        return None


@dataclass(frozen=True, eq=False)
class _Candidate:
    pose: Pose
    synthetic: LungField
    fit: Fit


def transfer_mask(
    chest: Chest, film: Film, *, choose: Criterion = "information", reader: Reader | None = None
) -> Transfer:
    """Register candidates of a chest to a film, and carry the lesions across from the best.

    The best has the most mutual information, or the most overlap of the lungs. `reader` finds the film's
    lungs. Ask the result for its `failure` before using it.
    """
    if choose not in get_args(Criterion):
        raise HilumError(f"a candidate is chosen by 'information' or by 'overlap', not by {choose!r}")
    if chest.lungs is None:
        raise HilumError("no lungs were found in the CT; give a lung mask")
    sight, real = lung_field(film, reader or Reader())
    best = _search(replace(chest, attenuation=coarse(chest.attenuation), lesions=None), real, choose)
    projection = chest.project(best.pose, size=_FINAL)
    if projection.lesion_depth is None or projection.lungs is None:
        raise HilumError("the CT has no mask of lesions to transfer")
    height, width = best.synthetic.pixels.shape
    synthetic = LungField(resize(projection.film.pixels, width, height), best.synthetic.lungs)
    fit = refine(real, synthetic, best.fit.matrix)
    enlarge = _zoom(projection.film.width / width, projection.film.height / height)
    matrix = enlarge @ np.vstack([fit.matrix, (0, 0, 1)]) @ _zoom(_WORKING / _FINAL, _WORKING / _FINAL)
    mask, lungs = (
        sight.frame.put(pull(image, matrix[:2], (_FINAL, _FINAL))) > 0.5
        for image in (projection.lesion_depth, projection.lungs)
    )
    score = likeness(real, synthetic, fit.matrix)
    return Transfer(
        film, sight.corrections, projection, mask, lungs, score, fit.information, fit.lung_overlap
    )


def lung_field(film: Film, reader: Reader) -> tuple[Sight, LungField]:
    """The film set upright, and the same at the size for registration, with the lungs that a model finds."""
    models = reader.ensemble.models
    try:
        sight = look(models, film)
    except Unsuitable as reason:
        raise HilumError(f"the film is unsuitable: {reason}") from reason
    lungs = next(filter(None, map(sight.lungs, models)), None)
    if lungs is None or not lungs.mask.any():
        raise HilumError(f"the model {reader.name} outlines no lungs on the film")
    mask = resize(lungs.soft, _WORKING, _WORKING) > 0.5
    return sight, LungField(sight.frame.take(sight.pixels, _WORKING), mask)


def _zoom(across: float, down: float) -> np.ndarray:
    """From a picture's pixels to those of a resized copy."""
    return np.array([(across, 0, (across - 1) / 2), (0, down, (down - 1) / 2), (0, 0, 1)])


def _search(chest: Chest, real: LungField, choose: Criterion) -> _Candidate:
    """Each round tries the neighbours of the best pose so far, which spares registering a whole grid."""

    def attempt(pose: Pose, near: Fit | None = None) -> _Candidate:
        projection = chest.project(pose, size=_WORKING)
        if projection.lungs is None or not projection.lungs.any():
            raise HilumError("the CT's lungs are too small to be seen on a film; give a lung mask")
        synthetic = LungField(projection.film.pixels, projection.lungs)
        fit = refine(real, synthetic, near.matrix) if near else register(real, synthetic)
        return _Candidate(pose, synthetic, fit)

    def merit(candidate: _Candidate) -> float:
        return candidate.fit.information if choose == "information" else candidate.fit.lung_overlap

    best = max(threaded(attempt, _FIRST), key=merit)
    for neighbours in _ROUNDS:
        best = max(best, *threaded(partial(attempt, near=best.fit), neighbours(best.pose)), key=merit)
    return best


def _turned(rotation: float, tilt: float, pose: Pose) -> list[Pose]:
    return [
        replace(pose, rotation=pose.rotation + sign * rotation, tilt=pose.tilt + sign * tilt)
        for sign in (-1, 1)
    ]


def _along_the_ray(pose: Pose) -> list[Pose]:
    """The source at 1 m and 1.8 m on the same central ray, on this side of the patient and on the other."""
    sides: list[tuple[View, int]] = [("PA", 1), ("AP", -1)]
    poses = [
        Pose(view, sign * pose.rotation, sign * pose.tilt, mm) for view, sign in sides for mm in (1e3, 1.8e3)
    ]
    return [other for other in poses if other != pose]


_FIRST = [Pose("PA", rotation) for rotation in (-7.0, 0.0, 7.0)]
_ROUNDS: list[Callable[[Pose], list[Pose]]] = [
    partial(_turned, 0, 3.5),
    _along_the_ray,
    partial(_turned, 2.5, 0),
    partial(_turned, 0, 1.25),
    partial(_turned, 1.25, 0),
]
