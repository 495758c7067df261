"""Which columns are class labels, and a sample of films in which each class has its share."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from hilum.data import Manifest, Row
from hilum.data.columns import COLUMNS, LOOKALIKES, is_unknown
from hilum.errors import HilumError
from hilum.evaluation.truth import require_columns

MAX_CLASSES = 20

_LABELS = {"pneumonia", "grade", "triage", "finding"}
_NOT_LABELS = {*COLUMNS, "fold", *(name for names in LOOKALIKES.values() for name in names)} - _LABELS


def class_of(row: Row, label: str) -> str | None:
    """`none` may name a class; `NA` and its like do not."""
    name = row.class_label(label)
    return name if name and (name == "none" or not is_unknown(name)) else None


def choose_labels(manifest: Manifest, wanted: Sequence[str]) -> list[str]:
    """The `wanted` columns; by default hilum's labels and the user's own columns that hold a few classes."""
    require_columns(manifest, wanted)
    labels = []
    for column in dict.fromkeys(wanted) or [
        each for each in manifest.columns if each.lower() not in _NOT_LABELS
    ]:
        classes = len({class_of(row, column) for row in manifest} - {None})
        if 2 <= classes <= MAX_CLASSES:
            labels.append(column)
        elif wanted:
            raise HilumError(f"a label has 2 to {MAX_CLASSES} classes, and column {column!r} has {classes:,}")
    return labels


def draw_samples(strata: Sequence[Sequence[str | None]], size: int) -> list[set[int]]:
    """For each way of classing the films, equally many films of each class: at most `size` over all the ways.

    Every way takes its films in the same random order, so that they share as many as they can.
    """
    turns = np.full((len(strata), len(strata[0])), np.inf)
    order = np.random.default_rng(0).permutation(turns.shape[1]).tolist()
    for way, classes in enumerate(strata):
        taken: Counter[str] = Counter()
        for film in order:
            if name := classes[film]:
                turns[way, film] = taken[name]
                taken[name] += 1
    stop = np.sort(turns.min(axis=0))[size] if size < turns.shape[1] else np.inf
    return [set(np.flatnonzero(way < stop).tolist()) for way in turns]
