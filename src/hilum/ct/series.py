"""A folder of DICOM slices as one array. Slices are ordered by where they lie, never by name or number."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from hilum.ct.slices import Slice, UnplacedSliceError, read_slice
from hilum.ct.stack import affine_of, levels, one_at_each_level
from hilum.errors import HilumError
from hilum.film import find_films
from hilum.parallel import Progress, threaded


def read_series(
    folder: Path, choice: int | None, progress: Progress
) -> tuple[np.ndarray, np.ndarray, str | None, Path]:
    """Hounsfield units, their affine to patient coordinates, what was chosen if anything, and one file."""
    slices = _slices_in(folder)
    if len({found.patient for found in slices}) > 1:
        raise HilumError(f"{folder} holds the CTs of several patients; give one patient's folder")
    series = _split_into_series(slices)
    choice = 1 if choice is None else choice
    sizes = ", ".join(str(len(levels(each))) for each in series)
    if not 1 <= choice <= len(series):
        raise HilumError(f"{folder} has no series {choice}, only {len(series)} (slices: {sizes})")
    stack, overlap = one_at_each_level(series[choice - 1])
    affine = affine_of(stack, folder)
    voxels = np.empty((len(stack), *stack[0].shape), np.int16)
    for index, plane in enumerate(threaded(Slice.units, stack)):
        voxels[index] = plane
        progress("Reading slices", index + 1, len(stack))
    numbers = {each.acquisition[0] for each in stack}
    is_one_of_several = len(numbers) == 1 < len({each.acquisition[0] for each in slices})
    detail = overlap or (is_one_of_several and min(numbers) and f"acquisition {min(numbers)}")
    chosen = f"{choice} of {len(series)} (slices: {sizes})" + (f", {detail}" if detail else "")
    return voxels, affine, chosen if len(series) > 1 or overlap else None, stack[0].path


def _slices_in(folder: Path) -> list[Slice]:
    """An image that is not placed, such as a screenshot, is passed over if there are others."""
    slices: list[Slice] = []
    fault = HilumError(f"{folder} holds no DICOM CT slices")
    for path in find_films(folder)[0]:
        try:
            slices += filter(None, [read_slice(path)])
        except UnplacedSliceError as error:
            fault = error
    if not slices:
        raise fault
    return slices


def _split_into_series(slices: list[Slice]) -> list[list[Slice]]:
    """The series, longest first. Where UIDs are blank, or new on every slice, folders stand in for them."""
    uids_tell = len({found.uid for found in slices}) < len(slices)
    series = defaultdict(list)
    for found in slices:
        series[found.uid if found.uid and uids_tell else found.path.parent, found.traits].append(found)
    parts = [part for each in series.values() for part in _split_off_repeats(each)]
    return sorted(parts, key=lambda part: len(levels(part)), reverse=True)


def _split_off_repeats(slices: list[Slice]) -> list[list[Slice]]:
    """Acquisitions that continue one another are one series; one that scans the same levels is another."""
    lengths = Counter(each.acquisition for each in slices)
    parts: list[list[Slice]] = []
    for acquisition in sorted(lengths, key=lambda acquisition: (-lengths[acquisition], acquisition)):
        own = [each for each in slices if each.acquisition == acquisition]
        if continued := next((part for part in parts if not _repeats(own, part)), None):
            continued += own
        else:
            parts.append(own)
    return parts


def _repeats(own: list[Slice], others: list[Slice]) -> bool:
    """Whether a whole acquisition lies mostly at the levels of the others."""
    if len(own) < 8:
        return False
    distinct = len(levels(own))
    return len(levels(own + others)) - len(levels(others)) < distinct / 2
