"""One series' slices as an even stack, with one slice at each level."""

import filecmp
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from hilum.ct.slices import Slice
from hilum.errors import HilumError

_SAME_MM = 0.01
_MOST_IN_DOUBT = 2  # levels at which either of two slices may be taken, before that mixes two scans


def levels(slices: list[Slice]) -> list[list[Slice]]:
    """The slices in order along their normal, with those that lie at one level together."""
    found: list[list[Slice]] = []
    for each in sorted(slices, key=lambda each: each.level):
        if found and each.level - found[-1][0].level <= _SAME_MM:
            found[-1].append(each)
        else:
            found.append([each])
    return found


def one_at_each_level(slices: list[Slice]) -> tuple[list[Slice], str | None]:
    """The slices in order, and which were taken where slices that are not the same file share a level."""
    rank, taken, chosen, in_doubt = _ranking(slices), [], [], []
    for level in levels(slices):
        first, *others = sorted(level, key=rank)
        taken.append(first)
        if others := [other for other in others if not filecmp.cmp(other.path, first.path, shallow=False)]:
            chosen.append(first)
            tied = (other for other in others if rank(other) == rank(first))
            differing = [other for other in tied if not np.array_equal(other.units(), first.units())]
            in_doubt += [(first.path, other.path) for other in differing[:1]]
        if len(in_doubt) > _MOST_IN_DOUBT:
            raise HilumError(
                f"{in_doubt[0][0]} and {in_doubt[0][1]} lie at the same level, and their headers do not "
                "tell their series apart; put each series in its own folder"
            )
    if not chosen:
        return taken, None
    numbers = " and ".join(map(str, sorted({each.acquisition[0] for each in chosen} - {0})))
    which = f"acquisition {numbers}" if numbers else "the first acquisition"
    return taken, f"with {which} where slices share a level ({len(chosen)} of {len(taken)} levels)"


def _ranking(slices: list[Slice]) -> Callable[[Slice], tuple[object, ...]]:
    """An order that prefers the same acquisition at every level: the longest, and then the earliest."""
    lengths = Counter(each.acquisition for each in slices)
    return lambda each: (-lengths[each.acquisition], each.acquisition, each.path.parent, each.sequence)


def affine_of(stack: list[Slice], folder: Path) -> np.ndarray:
    """From the stack's indices to patient coordinates. It is sheared if the gantry was tilted."""
    if len(stack) < 2:
        raise HilumError(f"the series in {folder} has only one slice")
    levels_mm = np.array([each.level for each in stack])
    gaps = np.diff(levels_mm)
    if gaps.max() > 1.3 * gaps.min():
        widest = gaps.argmax()
        raise HilumError(
            f"slices are missing from {folder}, or unevenly spaced: {stack[widest].path.name} and "
            f"{stack[widest + 1].path.name} are {gaps[widest]:.3g} mm apart, and others {gaps.min():.3g} mm"
        )
    offsets = np.array([each.position for each in stack]) - stack[0].position
    in_line = np.outer((levels_mm - levels_mm[0]) / gaps.sum(), offsets[-1])
    aside = np.linalg.norm(offsets - in_line, axis=1)
    if aside.max() > max(np.linalg.norm(stack[0].steps, axis=1).max(), 1):
        raise HilumError(
            f"the slices in {folder} do not lie in a line: {stack[aside.argmax()].path.name} is "
            f"{aside.max():.3g} mm to one side, as when two scans have one series number"
        )
    step = offsets[-1] / len(gaps)
    return np.vstack([np.column_stack([step, *stack[0].steps, stack[0].position]), (0, 0, 0, 1)])
