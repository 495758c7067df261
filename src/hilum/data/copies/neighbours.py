"""Which films are worth comparing: those whose keypoints are each other's nearest neighbours."""

from collections.abc import Iterator, Sequence

import numpy as np

from hilum.data.copies.fingerprint import invariant
from hilum.work import Progress, threaded

NEIGHBOURS = 3  # of each keypoint

_CELL = 2048  # descriptors compared with one another at once
_MIN_VOTES = 4
_CANDIDATES = 6  # for each film


def candidate_pairs(descriptors: Sequence[np.ndarray], progress: Progress) -> np.ndarray:
    """Pairs (n, 2) of indices into `descriptors`, the lower first. Time grows as n log n in the films."""
    films = len(descriptors)
    owners = np.repeat(np.arange(films, dtype=np.int32), [len(each) for each in descriptors])
    pooled = np.concatenate([invariant(each) for each in descriptors])
    cells = list(_cells(pooled, np.arange(len(pooled), dtype=np.int32)))
    votes = []
    for done, found in enumerate(threaded(lambda cell: _votes(pooled[cell], owners[cell]), cells), 1):
        votes.append(found[0].astype(np.int64) * films + found[1])
        progress("Finding neighbours", done, len(cells))
    keys, counts = np.unique(np.concatenate(votes), return_counts=True)
    keys, counts = keys[counts >= _MIN_VOTES], counts[counts >= _MIN_VOTES]
    pairs = np.column_stack(np.divmod(keys, films))
    pairs = pairs[np.lexsort((-counts, pairs[:, 0]))]
    rank = np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0])
    return np.unique(np.sort(pairs[rank < _CANDIDATES], axis=1), axis=0)


def _cells(pooled: np.ndarray, members: np.ndarray) -> Iterator[np.ndarray]:
    """Halve the descriptors across their widest direction until each part is small."""
    if len(members) <= _CELL:
        yield members
        return
    sample = pooled[members[:: len(members) // 1024]].astype(np.float32)
    widest = np.linalg.eigh(np.cov(sample.T))[1][:, -1].astype(np.float32)
    places = np.concatenate(
        [pooled[part] @ widest for part in np.array_split(members, len(members) // 65536 + 1)]
    )
    for half in np.array_split(members[np.argpartition(places, len(members) // 2)], 2):
        yield from _cells(pooled, half)


def _votes(descriptors: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Each keypoint's film, and the films of its nearest neighbours, as (2, n)."""
    votes = []
    vectors = descriptors.astype(np.float32)
    likeness = vectors @ vectors.T
    np.fill_diagonal(likeness, 0)
    for _ in range(NEIGHBOURS):
        rows, nearest = np.arange(len(owners)), likeness.argmax(axis=1)
        kept = owners != owners[nearest]
        votes.append(np.stack([owners[kept], owners[nearest[kept]]]))
        likeness[rows, nearest] = 0
    return np.concatenate(votes, axis=1)
