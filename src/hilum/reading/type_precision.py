"""How often the type that a model gives a lesion is the one that a person gave it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hilum.data import Row
from hilum.geometry import box_iou
from hilum.reading.card import TypePrecision
from hilum.reading.detections import Detections
from hilum.reading.reading import UNTYPED

HIT = 0.3  # the overlap at which a box has found a lesion

_Z = 1.96


class _Match(NamedTuple):
    said: str
    true: str
    source: str | None
    patient: str


def measure_types(films: Sequence[tuple[Row, Detections]]) -> dict[str, TypePrecision]:
    """Each type's precision among the detections, in the films' pixels, that find a person's typed box.

    The lower bound is Wilson's, counting a patient once, as one patient's lesions are alike. The share is
    the type's among all these boxes or, if higher, within the sources of those given the type: a model
    earns nothing by telling which hospital's word for a lesion is wanted.
    """
    matches = [match for row, found in films for match in _matches(row, found)]
    by_source: dict[str | None, Counter[str]] = defaultdict(Counter)
    for match in matches:
        by_source[match.source][match.true] += 1
    measured = {}
    for name in sorted({match.said for match in matches}):
        given, true = [match for match in matches if match.said == name], name.casefold()
        precision = float(np.mean([match.true == true for match in given]))
        overall = np.mean([match.true == true for match in matches])
        local = np.mean([by_source[match.source][true] / by_source[match.source].total() for match in given])
        measured[name] = TypePrecision(
            boxes=len(given),
            precision=round(precision, 4),
            at_least=round(_lower_bound(precision, len({match.patient for match in given})), 4),
            share=round(float(max(overall, local)), 4),
        )
    return measured


def _matches(row: Row, found: Detections) -> Iterator[_Match]:
    """Best first, each detection takes the free true box that it overlaps most."""
    typed = [box for box in row.boxes or () if box.type.casefold() != UNTYPED and box.origin != "model"]
    if not typed or not found.types:
        return
    overlaps = box_iou(found.boxes, np.array([box[:4] for box in typed], float))
    for index, overlap in enumerate(overlaps):
        if overlap.max() >= HIT:
            taken = int(overlap.argmax())
            overlaps[:, taken] = 0
            said, _ = found.type_of(index)
            yield _Match(said, typed[taken].type.casefold(), row.source, row.patient or row.file)


def _lower_bound(share: float, count: int) -> float:
    spread = _Z * math.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2))
    return max(0.0, (share + _Z**2 / (2 * count) - spread) / (1 + _Z**2 / count))
