"""Groups of films that are linked, directly or through others."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator


def equal_pairs(values: Iterable[tuple[int, Hashable]]) -> Iterator[tuple[int, int]]:
    """Links between the indices that have the same value. An empty value links nothing."""
    first: dict[Hashable, int] = {}
    for index, value in values:
        if value and (other := first.setdefault(value, index)) != index:
            yield other, index


def linked_groups(links: Iterable[tuple[int, int]], count: int = 0) -> list[list[int]]:
    """The sets of indices that the links join, in rising order. Every index below `count` is in one."""
    parents = {index: index for index in range(count)}

    def root(index: int) -> int:
        while (parent := parents.setdefault(index, index)) != index:
            parents[index] = index = parents[parent]
        return index

    for first, second in links:
        parents[root(second)] = root(first)
    groups = defaultdict(list)
    for index in sorted(parents):
        groups[root(index)].append(index)
    return list(groups.values())
