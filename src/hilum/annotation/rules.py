"""Algorithm 1 on one film. All boxes are in the pixels of its `LungField`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hilum.annotation.clusters import clusters, most_overlapped
from hilum.annotation.lesion_types import LesionType, by_brightness, by_contrast, predicted_type
from hilum.annotation.lung_field import SIZE, LungField
from hilum.annotation.settings import AnnotationSettings
from hilum.annotation.shaping import intersection, off_artefacts, split, within_lungs
from hilum.geometry import box_area
from hilum.reading.detections import Detections

_REDUNDANT = 0.5  # a box with this share of it inside better ones adds nothing


@dataclass(frozen=True)
class Evidence:
    """The teacher's boxes, and the score at which it reports one.

    `coarse` (n, 4) are the heuristic boxes. `has_lesion` says that the film is known to have one.
    """

    field: LungField
    found: Detections
    threshold: float
    coarse: np.ndarray
    has_lesion: bool


@dataclass(frozen=True)
class Label:
    box: np.ndarray
    type: LesionType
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
    types = by_contrast(
        [predicted_type(each.cluster) for each in lesions], [field.density(each.box) for each in lesions]
    )
    labels = [
        Label(box, kind or by_brightness(field.density(box)), float(each.cluster.scores[0]))
        for each, kind in zip(lesions, types, strict=True)
        for box in _final_boxes(each.box, field, settings.splitting)
    ]
    missed = ~np.isin(np.arange(len(evidence.coarse)), [each.region for each in lesions])
    return Labelling([each.area for each in lesions], labels, missed)


def _lesions(evidence: Evidence, overlap: float) -> list[_Lesion]:
    """A cluster under the teacher's threshold counts only where a lesion is known to be, and none is yet."""
    regions = evidence.coarse if len(evidence.coarse) else np.array([[0.0, 0, SIZE, SIZE]])
    wanted = set(range(len(regions))) if evidence.has_lesion else set()
    lesions: list[_Lesion] = []
    for cluster in clusters(evidence.found):
        strong = cluster.scores[0] >= evidence.threshold
        if not (strong or wanted):
            break
        area = most_overlapped(cluster.boxes, overlap)
        for index in range(len(regions)) if strong else sorted(wanted):
            for box in within_lungs(intersection(area, regions[index]), evidence.field):
                covered = sum(box_area(intersection(box, each.box)) for each in lesions)
                if covered < _REDUNDANT * box_area(box):
                    lesions.append(_Lesion(cluster, area, index, box))
                    wanted.discard(index)
    return lesions


def _final_boxes(box: np.ndarray, field: LungField, splitting: bool) -> Iterator[np.ndarray]:
    for piece in split(box, field.area / 6) if splitting else [box]:
        for part in within_lungs(piece, field):
            yield off_artefacts(part, field)
