"""The lesion paper's Algorithm 1 on one film. All boxes are in the pixels of its `LungField`."""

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
# How far a box may reach past the lung mask, as a share of the lungs' height. The mask leaves out the lung
# behind the heart and the diaphragm, which radiologists' boxes include.
_LUNG_MARGIN = 0.1


@dataclass(frozen=True)
class Evidence:
    """What the rules know of a film: the boxes that the teacher `found`, and its score `threshold`.

    `coarse` (n, 4) are a person's rough boxes, which the paper calls heuristic boxes. `has_lesion` says that
    the film is known to have a lesion, and `bilateral` that each lung has one.
    """

    field: LungField
    found: Detections
    threshold: float
    coarse: np.ndarray
    has_lesion: bool
    bilateral: bool = False

    @property
    def affected_lungs(self) -> set[int]:
        """The indices of the lungs that must each get a label. Coarse boxes overrule `bilateral`."""
        return {0, 1} if self.bilateral and not len(self.coarse) else set()


@dataclass(frozen=True)
class Label:
    box: np.ndarray
    type: LesionType
    score: float


@dataclass(frozen=True)
class Labelling:
    """A film's `labels`, and the most overlapped `areas` that they came from.

    `missed` is true for each coarse box that got no label, and `missed_lung` if an affected lung got none.
    """

    areas: list[np.ndarray]
    labels: list[Label]
    missed: np.ndarray
    missed_lung: bool
    avoids_artefacts: bool


@dataclass(frozen=True)
class _Lesion:
    cluster: Detections
    area: np.ndarray
    region: int
    side: int
    box: np.ndarray


def apply_rules(evidence: Evidence, settings: AnnotationSettings) -> Labelling:
    """Turn the teacher's boxes into typed labels.

    The pieces of a split lesion share its type. If the teacher gave it none, each is typed by its brightness.
    """
    field = evidence.field
    lesions = _lesions(evidence, settings.overlap, 0 if settings.splitting else _LUNG_MARGIN)
    types = by_contrast(
        [predicted_type(each.cluster) for each in lesions], [field.density(each.box) for each in lesions]
    )
    labels = [
        Label(box, kind or by_brightness(field.density(box)), float(each.cluster.scores[0]))
        for each, kind in zip(lesions, types, strict=True)
        for box in (_pieces(each.box, field) if settings.splitting else [each.box])
    ]
    missed = ~np.isin(np.arange(len(evidence.coarse)), [each.region for each in lesions])
    missed_lung = bool(evidence.affected_lungs - {each.side for each in lesions})
    return Labelling([each.area for each in lesions], labels, missed, missed_lung, settings.splitting)


def _lesions(evidence: Evidence, overlap: float, margin: float) -> list[_Lesion]:
    """The lesions that the clusters of boxes give, best first.

    A cluster under the teacher's threshold counts only in a film, coarse box or lung that is known to have a
    lesion and has no label yet.
    """
    regions = evidence.coarse if len(evidence.coarse) else np.array([[0.0, 0, SIZE, SIZE]])
    empty_regions = set(range(len(regions))) if evidence.has_lesion else set()
    empty_lungs = evidence.affected_lungs
    lesions: list[_Lesion] = []
    for cluster in clusters(evidence.found):
        strong = cluster.scores[0] >= evidence.threshold
        if not (strong or empty_regions or empty_lungs):
            break
        area = most_overlapped(cluster.boxes, overlap)
        for index, region in enumerate(regions):
            wanted = strong or index in empty_regions
            for side, box in within_lungs(intersection(area, region), evidence.field, margin).items():
                covered = sum(box_area(intersection(box, each.box)) for each in lesions)
                if (wanted or side in empty_lungs) and covered < _REDUNDANT * box_area(box):
                    lesions.append(_Lesion(cluster, area, index, side, box))
                    empty_regions.discard(index)
                    empty_lungs.discard(side)
    return lesions


def _pieces(box: np.ndarray, field: LungField) -> Iterator[np.ndarray]:
    """The paper's boxes: at most a sixth of the lung field each, tight to the lung and clear of artefacts."""
    for piece in split(box, field.area / 6):
        for part in within_lungs(piece, field).values():
            yield off_artefacts(part, field)
