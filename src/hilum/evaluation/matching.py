"""Matching the boxes that a reader found to the true ones, on all films at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from hilum.evaluation.cases import Boxes
from hilum.geometry import box_area

MAX_PER_FILM = 100  # as COCO has it
_NO_BOXES = Boxes(np.empty((0, 5)), ())


@dataclass(frozen=True)
class Pairs:
    """Each box found, best first, with each true box of its film that it overlaps.

    `film` and `score` are of the boxes found, and `true_counts` has each film's number of true boxes.
    `found`, `true` and `iou` are of the pairs: by film, then by falling score, then by falling IoU.
    """

    film: np.ndarray
    score: np.ndarray
    true_counts: np.ndarray
    found: np.ndarray
    true: np.ndarray
    iou: np.ndarray

    @classmethod
    def of(
        cls, truth: Sequence[Boxes | None], found: Sequence[Boxes | None], kind: str | None = None
    ) -> "Pairs":
        """From each film's boxes, of one type or of all."""
        true_table, true_film = _stack(truth, kind)
        table, film = _stack(found, kind)
        by_film = np.lexsort((-table[:, 4], film))
        by_film = by_film[np.arange(len(film)) - np.searchsorted(film, film) < MAX_PER_FILM]
        order = by_film[np.argsort(-table[by_film, 4], kind="stable")]
        table, film = table[order], film[order]

        counts = np.bincount(true_film, minlength=len(truth))
        rivals = counts[film]
        a = np.repeat(np.arange(len(film)), rivals)
        b = np.arange(len(a)) + np.repeat(np.searchsorted(true_film, film) - rivals.cumsum() + rivals, rivals)
        iou = _paired_iou(table[a], true_table[b])
        a, b, iou = a[iou > 0], b[iou > 0], iou[iou > 0]
        order = np.lexsort((-b, -iou, a, film[a]))
        return cls(film, table[:, 4], counts, a[order], b[order], iou[order])

    def hits(self, iou: float, *, above: bool = False, best_only: bool = False) -> np.ndarray:
        """The ranks of the boxes that get a true box, each taking the best that is still free.

        IoU must reach `iou`, or with `above` exceed it. With `best_only`, as in PASCAL VOC, a box whose best
        true box is taken gets none.
        """
        eligible = self.iou > iou if above else self.iou >= iou
        if best_only:
            eligible &= np.diff(self.found, prepend=-1) != 0
        found, true = self.found[eligible], self.true[eligible]
        hit, taken = np.zeros(len(self.film), bool), np.zeros(self.true_counts.sum(), bool)
        while len(found):  # a round settles the first pair that is left on each film
            first = np.diff(self.film[found], prepend=-1) != 0
            hit[found[first]] = taken[true[first]] = True
            left = ~(hit[found] | taken[true])
            found, true = found[left], true[left]
        return np.flatnonzero(hit)

    def per_film(self, ranks: np.ndarray, min_score: float | None) -> np.ndarray:
        """How many of these boxes, with at least this score, each film has."""
        kept = ranks if min_score is None else ranks[self.score[ranks] >= min_score]
        return np.bincount(self.film[kept], minlength=len(self.true_counts)).astype(float)


def _stack(films: Sequence[Boxes | None], kind: str | None) -> tuple[np.ndarray, np.ndarray]:
    boxes = [film or _NO_BOXES for film in films]
    table = np.concatenate([_NO_BOXES.table, *(film.table for film in boxes)])
    film = np.repeat(np.arange(len(boxes)), [len(film.types) for film in boxes])
    if kind is None:
        return table, film
    chosen = np.array([name.casefold() == kind for name in chain(*(film.types for film in boxes))], bool)
    return table[chosen], film[chosen]


def _paired_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    shared = box_area(np.hstack([np.maximum(a[:, :2], b[:, :2]), np.minimum(a[:, 2:4], b[:, 2:4])]))
    return shared / (box_area(a) + box_area(b) - shared)
