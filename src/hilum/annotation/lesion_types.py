"""Giving each lesion a type: by the teacher's prediction, and by its brightness."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hilum.reading.detections import Detections

GGO, CONSOLIDATION, INFILTRATION = "ggo", "consolidation", "infiltration"
HAZY, DENSE = 0.4, 0.45
"""Densities up to which a lesion is ground glass, and from which it is consolidation.

They and the contrast were chosen on the radiologists' boxes in the training films of Cohen et al. 2020.
"""

_CONFIDENT = 0.5  # the score from which a box's own type is taken
_CONTRAST = 0.15  # the difference in density at which one lesion is plainly brighter than another


class LesionType(NamedTuple):
    """A type, and what decided it: `score`, `vote`, `contrast`, `brightness` or `nothing`."""

    name: str
    basis: str


def predicted_type(cluster: Detections) -> LesionType | None:
    """The type of the best box if its score is high, else the most frequent. None for no types, or a tie."""
    if not cluster.types:
        return None
    names, probabilities = list(cluster.types), np.array(list(cluster.types.values()))
    typed = probabilities.any(0)
    predicted, scores = probabilities.argmax(0)[typed], cluster.scores[typed]
    if scores.max(initial=0) >= _CONFIDENT:
        return LesionType(names[predicted[scores.argmax()]], "score")
    votes = np.bincount(predicted, minlength=len(names))
    has_winner = votes.any() and sum(votes == votes.max()) == 1
    return LesionType(names[votes.argmax()], "vote") if has_winner else None


def by_brightness(density: float) -> LesionType:
    if HAZY < density < DENSE:
        return LesionType(INFILTRATION, "nothing")
    return LesionType(GGO if density <= HAZY else CONSOLIDATION, "brightness")


def by_contrast(
    predicted: Sequence[LesionType | None], densities: Sequence[float]
) -> list[LesionType | None]:
    """The types of a film's lesions, best first, from their `predicted` types and their densities.

    If the teacher predicts ground glass or consolidation on a film but not both, the first such lesion is the
    reference for the others. Unless the teacher is confident, one that is plainly brighter than ground glass
    is consolidation, and one that is plainly darker than consolidation is ground glass.
    """
    candidates = [
        (each.name, density)
        for each, density in zip(predicted, densities, strict=True)
        if each and each.name in (GGO, CONSOLIDATION)
    ]
    reference = candidates[0] if len({name for name, _ in candidates}) == 1 else None

    def corrected(prediction: LesionType | None, density: float) -> LesionType | None:
        if reference and not (prediction and prediction.basis == "score"):
            name, level = reference
            if (density - level if name == GGO else level - density) >= _CONTRAST:
                return LesionType(CONSOLIDATION if name == GGO else GGO, "contrast")
        return prediction

    return list(map(corrected, predicted, densities))
