"""From files to pairs of copies."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hilum.data.copies.compare import likeness
from hilum.data.copies.fingerprint import Fingerprint, fingerprint
from hilum.data.copies.neighbours import candidate_pairs
from hilum.film import FilmError, load
from hilum.work import Progress, silent, threaded

SAME_EXPOSURE = 0.8


@dataclass(frozen=True, order=True)
class Copy:
    """Two films of one exposure, as indices with `first < second`, and how far their fine detail agrees."""

    first: int
    second: int
    likeness: float


def find_copies(paths: Sequence[Path], progress: Progress = silent) -> list[Copy]:
    """Enough pairs to join each group of copies. An unreadable or blank film is a copy of nothing."""
    fingerprints = []
    for found in threaded(_fingerprint_file, paths):
        fingerprints.append(found)
        progress("Looking at films", len(fingerprints), len(paths))
    return match_fingerprints(fingerprints, progress)


def _fingerprint_file(path: Path) -> Fingerprint | None:
    try:
        return fingerprint(load(path).pixels)
    except FilmError:
        return None


def match_fingerprints(fingerprints: Sequence[Fingerprint | None], progress: Progress = silent) -> list[Copy]:
    """`find_copies` for a caller that has loaded the films itself."""
    copies = []
    distinct: dict[bytes, tuple[int, Fingerprint]] = {}
    for index, each in enumerate(fingerprints):
        if each is not None and len(each.points):
            original, _ = distinct.setdefault(each.jpeg, (index, each))
            if original != index:
                copies.append(Copy(original, index, 1.0))
    if len(distinct) > 1:
        indices, kept = zip(*distinct.values(), strict=True)
        pairs = candidate_pairs([each.descriptors for each in kept], progress)
        scores = threaded(lambda pair: likeness(kept[pair[0]], kept[pair[1]]), pairs)
        for done, ((first, second), score) in enumerate(zip(pairs, scores, strict=True), 1):
            if score >= SAME_EXPOSURE:
                copies.append(Copy(indices[first], indices[second], round(score, 3)))
            progress("Comparing neighbours", done, len(pairs))
    return sorted(copies)
