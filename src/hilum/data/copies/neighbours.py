"""Which films are worth comparing: those with several keypoints that are nearest neighbours."""

from collections.abc import Iterator, Sequence

import numpy as np

from hilum.data.copies.fingerprint import invariant
from hilum.parallel import Progress, threaded

NEIGHBOURS = 3  # of each keypoint

_CELL = 2048  # descriptors compared with one another at once
_BATCH = 65536
_MIN_VOTES = 4
_CANDIDATES = 6  # for each film


def candidate_pairs(descriptors: Sequence[np.ndarray], progress: Progress) -> np.ndarray:
    """Pairs (n, 2) of indices into `descriptors`, the lower first. Time grows as n log n in the films."""
    votes = _all_votes(descriptors, progress)
    votes.sort()
    later = votes[_MIN_VOTES - 1 :]
    keys, surplus = np.unique(later[later == votes[: len(later)]], return_counts=True)
    pairs = np.column_stack(np.divmod(keys, len(descriptors)))
    pairs = pairs[np.lexsort((-surplus, pairs[:, 0]))]
    rank = np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0])
    return np.unique(np.sort(pairs[rank < _CANDIDATES], axis=1), axis=0)


def _all_votes(descriptors: Sequence[np.ndarray], progress: Progress) -> np.ndarray:
    """`film * films + other` for each keypoint of a film that has a near neighbour in another."""
    films = len(descriptors)
    owners = np.repeat(np.arange(films, dtype=np.int32), [len(each) for each in descriptors])
    pooled = np.concatenate(descriptors)
    for batch in _batches(pooled):
        batch[:] = invariant(batch)
    cells = list(_cells(pooled, np.arange(len(pooled), dtype=np.int32)))
    votes = []
    for cell, nearest in zip(cells, threaded(lambda cell: _nearest(pooled[cell]), cells), strict=True):
        voter = owners[cell].astype(np.int64)
        votes.append((voter * films + voter[nearest])[voter != voter[nearest]])
        progress("Finding neighbours", len(votes), len(cells))
    return np.concatenate(votes)


def _cells(pooled: np.ndarray, members: np.ndarray) -> Iterator[np.ndarray]:
    """Halve the descriptors across their widest direction until each part is small."""
    if len(members) <= _CELL:
        yield members
        return
    sample = pooled[members[:: len(members) // 1024]].astype(np.float32)
    widest = np.linalg.eigh(np.cov(sample.T))[1][:, -1].astype(np.float32)
    places = np.concatenate([pooled[batch] @ widest for batch in _batches(members)])
    for half in np.array_split(members[np.argpartition(places, len(members) // 2)], 2):
        yield from _cells(pooled, half)


def _nearest(descriptors: np.ndarray) -> np.ndarray:
    """The indices `(NEIGHBOURS, n)` of the nearest others."""
    vectors = descriptors.astype(np.float32)
    likeness = vectors @ vectors.T.copy()  # without the copy NumPy takes a slower, symmetric routine
    nearest = [np.arange(len(vectors))]
    for _ in range(NEIGHBOURS):
        likeness[nearest[0], nearest[-1]] = -np.inf
        nearest.append(likeness.argmax(axis=1))
    return np.array(nearest[1:])


def _batches(array: np.ndarray) -> list[np.ndarray]:
    return np.array_split(array, len(array) // _BATCH + 1)
