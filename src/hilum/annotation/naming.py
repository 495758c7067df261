"""Giving each lesion a type: by the teacher's word, and by its brightness."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hilum.reading.detections import Detections

GGO, CONSOLIDATION, INFILTRATION = "ggo", "consolidation", "infiltration"
SURE = 0.5
HAZY, DENSE = 0.4, 0.45
"""Densities up to which a lesion is ground glass, and from which it is consolidation.

They and the contrast were chosen on the radiologists' boxes in the training films of Cohen et al. 2020.
"""

_CONTRAST = 0.15  # the difference in density at which one lesion is plainly brighter than another


class Name(NamedTuple):
    """A type, and what decided it: `score`, `vote`, `contrast`, `brightness` or `nothing`."""

    type: str
    basis: str


def teachers_name(cluster: Detections) -> Name | None:
    """The type of the best box if it is sure, else the most frequent. None for no types, or for a tie."""
    if not cluster.types:
        return None
    names, chances = list(cluster.types), np.array(list(cluster.types.values()))
    typed = chances.any(0)
    said, scores = chances.argmax(0)[typed], cluster.scores[typed]
    if scores.max(initial=0) >= SURE:
        return Name(names[said[scores.argmax()]], "score")
    votes = np.bincount(said, minlength=len(names))
    return Name(names[votes.argmax()], "vote") if votes.any() and sum(votes == votes.max()) == 1 else None


def by_brightness(density: float) -> Name:
    if HAZY < density < DENSE:
        return Name(INFILTRATION, "nothing")
    return Name(GGO if density <= HAZY else CONSOLIDATION, "brightness")


def name_lesions(said: Sequence[Name | None], densities: Sequence[float]) -> list[Name | None]:
    """The types of a film's lesions, best first, from what the teacher `said` of them and their densities.

    Where all that it calls ground glass or consolidation have one of those types, the first is the measure
    of the others: unless the teacher is sure, one plainly brighter than ground glass is consolidation,
    and one plainly darker than consolidation is ground glass.
    """
    told = [(name.type, each) for name, each in zip(said, densities, strict=True) if name]
    told = [(kind, density) for kind, density in told if kind in (GGO, CONSOLIDATION)]
    dominant = told[0] if len({kind for kind, _ in told}) == 1 else None

    def named(name: Name | None, density: float) -> Name | None:
        if dominant and not (name and name.basis == "score"):
            kind, measure = dominant
            if (density - measure if kind == GGO else measure - density) >= _CONTRAST:
                return Name(CONSOLIDATION if kind == GGO else GGO, "contrast")
        return name

    return list(map(named, said, densities))
