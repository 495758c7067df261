"""Finding the films that labels name, wherever under a folder they lie and whatever their format."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from hilum.data.columns import composed
from hilum.data.header import is_dicom
from hilum.errors import HilumError
from hilum.film import find_films

_SUFFIX = re.compile(r"(_image)?(\.(dcm|dicom|png|jpe?g|tiff?))?$")
_MASK_FOLDER = re.compile(r"(.*[\W_])?masks?")


def is_mask_folder(name: str) -> bool:
    return bool(_MASK_FOLDER.fullmatch(name.lower()))


def locate(names: Collection[str], folder: Path) -> dict[str, Path]:
    """The film under `folder` for each name that has one.

    A name that is no path there matches by its end, in any letter case and with any suffix. That end must
    tell it from the other names, and be as long as the end by which its neighbours match, so that a missing
    film never gets a namesake from another folder. If several films fit equally, that is an error.
    """
    paths = {name: os.path.join(folder, name.replace("\\", "/")) for name in names}  # noqa: PTH118 - quicker
    found = {name: Path(path) for name, path in paths.items() if os.path.isfile(path)}  # noqa: PTH113
    if len(found) == len(paths):
        return found
    films = _by_ending(set(find_films(folder)[0]) - set(found.values()), folder)
    endings = {name: _endings(name) for name in names}
    shared = Counter(ending for ends in endings.values() for ending in ends)
    dropped = {_folder_of(name): 0 for name in found}
    matches = {}
    for name, ends in endings.items():
        start = next((start for start, end in enumerate(ends) if end in films and shared[end] == 1), None)
        if start is not None and name not in found:
            matches[name] = start
            dropped[_folder_of(name)] = min(start, dropped.get(_folder_of(name), start))
    fits = {
        name: _best(name, films[endings[name][start]])
        for name, start in matches.items()
        if start == dropped[_folder_of(name)]
    }
    _refuse_ties(fits.items())
    return found | {name: fitting[0] for name, fitting in fits.items()}


def bare_name(name: str) -> str:
    """A film's name without its folders, suffix and letter case."""
    return _endings(name)[-1]


def _folder_of(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[0]


def _endings(name: str) -> list[str]:
    """`a/b/c`, `b/c` and `c` for `a/b/c.png`."""
    parts = _SUFFIX.sub("", composed(name).lower()).replace("\\", "/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _by_ending(films: Iterable[Path], folder: Path) -> dict[str, list[Path]]:
    index = defaultdict(list)
    for film in films:
        parts = film.parts[len(folder.parts) :]
        if not any(map(is_mask_folder, parts[:-1])):
            for ending in _endings("/".join(parts)):
                index[ending].append(film)
    return index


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
