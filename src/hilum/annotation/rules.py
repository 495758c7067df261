"""Algorithm 1 on one film. All boxes are in the pixels of its `Field`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hilum.annotation.clusters import clusters, most_overlapped
from hilum.annotation.field import SIZE, Field
from hilum.annotation.naming import Name, by_brightness, name_lesions, teachers_name
from hilum.annotation.settings import AnnotationSettings
from hilum.annotation.shaping import off_artefacts, shared, split, within_lungs
from hilum.geometry import box_area
from hilum.reading.detections import Detections

_ALREADY = 0.5  # a box with this share of it inside better ones adds nothing


@dataclass(frozen=True)
class Evidence:
    """The teacher's boxes, and the score at which it reports one.

    `coarse` (n, 4) are the heuristic boxes. A film that is `sick` is known to have a lesion.
    """

    field: Field
    found: Detections
    threshold: float
    coarse: np.ndarray
    sick: bool


@dataclass(frozen=True)
class Label:
    box: np.ndarray
    name: Name
    score: float


@dataclass(frozen=True)
class Labelling:
    """The most overlapped `areas` that became `labels`, and which coarse boxes were `missed` by them all."""

    areas: list[np.ndarray]
    labels: list[Label]
    missed: np.ndarray


@dataclass(frozen=True)
class _Lesion:
    cluster: Detections
    area: np.ndarray
    region: int
    box: np.ndarray


def apply_rules(evidence: Evidence, settings: AnnotationSettings) -> Labelling:
    """The pieces of a lesion share its type. If the teacher gave it none, each goes by its own brightness."""
    field, lesions = evidence.field, _lesions(evidence, settings.overlap)
    names = name_lesions(
        [teachers_name(each.cluster) for each in lesions], [field.density(each.box) for each in lesions]
    )
    labels = [
        Label(box, name or by_brightness(field.density(box)), float(each.cluster.scores[0]))
        for each, name in zip(lesions, names, strict=True)
        for box in _finished(each.box, field, settings.splitting)
    ]
    missed = ~np.isin(np.arange(len(evidence.coarse)), [each.region for each in lesions])
    return Labelling([each.area for each in lesions], labels, missed)


def _lesions(evidence: Evidence, overlap: float) -> list[_Lesion]:
    """A cluster under the teacher's threshold counts only where a lesion is known to be, and none is yet."""
    regions = evidence.coarse if len(evidence.coarse) else np.array([[0.0, 0, SIZE, SIZE]])
    wanted = set(range(len(regions))) if evidence.sick else set()
    lesions: list[_Lesion] = []
    for cluster in clusters(evidence.found):
        strong = cluster.scores[0] >= evidence.threshold
        if not (strong or wanted):
            break
        area = most_overlapped(cluster.boxes, overlap)
        for index in range(len(regions)) if strong else sorted(wanted):
            for box in within_lungs(shared(area, regions[index]), evidence.field):
                if sum(box_area(shared(box, each.box)) for each in lesions) < _ALREADY * box_area(box):
                    lesions.append(_Lesion(cluster, area, index, box))
                    wanted.discard(index)
    return lesions


def _finished(box: np.ndarray, field: Field, splitting: bool) -> Iterator[np.ndarray]:
    for piece in split(box, field.area / 6) if splitting else [box]:
        for part in within_lungs(piece, field):
            yield off_artefacts(part, field)
