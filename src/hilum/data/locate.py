"""Finding the films that labels name, wherever under a folder they lie and whatever their format."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from hilum.data.header import is_dicom
from hilum.errors import HilumError
from hilum.film import find_films

_SUFFIX = re.compile(r"(_image)?(\.(dcm|dicom|png|jpe?g|tiff?))?$")
_MASK_FOLDER = re.compile(r"(.*[\W_])?masks?")


def is_mask_folder(name: str) -> bool:
    return bool(_MASK_FOLDER.fullmatch(name.lower()))


def locate(names: Collection[str], folder: Path) -> dict[str, Path]:
    """The film under `folder` for each name that has one.

    A name that is no path there matches by as much of its end as it takes to tell it from the other
    names, in any letter case and with any suffix. If several films fit equally, that is an error.
    """
    paths = {name: folder / name.replace("\\", "/") for name in names}
    found = {name: path for name, path in paths.items() if os.path.isfile(path)}  # noqa: PTH113 - never raises
    if len(found) == len(paths):
        return found
    films: dict[str, list[Path]] = defaultdict(list)
    for film in set(find_films(folder)[0]) - set(found.values()):
        if not is_mask_folder(film.parent.name):
            for ending in _endings("/".join(film.parts[len(folder.parts) :])):
                films[ending].append(film)
    shared = Counter(ending for name in paths for ending in _endings(name))
    fits = {
        name: _best(
            name, next((films[end] for end in _endings(name) if shared[end] == 1 and end in films), [])
        )
        for name in paths
        if name not in found
    }
    _refuse_ties(fits.items())
    return found | {name: fitting[0] for name, fitting in fits.items() if fitting}


def _endings(name: str) -> Iterator[str]:
    """`a/b/c`, `b/c` and `c` for `a/b/c.png`."""
    parts = _SUFFIX.sub("", name.lower()).replace("\\", "/").split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))


def _best(name: str, films: list[Path]) -> list[Path]:
    """Of films that fit, those with the name's own suffix, or else DICOM, and then the least deep."""
    if len(films) < 2:
        return films
    ranks = {
        film: (not name.lower().endswith(film.name.lower()), not is_dicom(film), len(film.parts))
        for film in films
    }
    best = min(ranks.values())
    return sorted(film for film in films if ranks[film] == best)


def _refuse_ties(fits: Iterable[tuple[str, list[Path]]]) -> None:
    if ties := [(name, films) for name, films in fits if len(films) > 1]:
        name, (first, second, *_) = ties[0]
        raise HilumError(
            f"{name} could be {first} or {second} (names with several films: {len(ties):,}). "
            "Give the one folder that holds the films with --images"
        )


def film_key(name: str) -> str:
    """A film's name without its folders, suffix and letter case."""
    return [*_endings(name)][-1]
