"""Finding the films that labels name, wherever under a folder they lie and whatever their format."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from urllib.parse import unquote

from hilum.data.columns import composed
from hilum.data.header import is_dicom
from hilum.errors import HilumError
from hilum.film import find_films
from hilum.film.find import SUFFIXES

_SUFFIXES = "|".join(suffix[1:] for suffixes in SUFFIXES.values() for suffix in suffixes)
_SUFFIX = re.compile(rf"(_image)?(\.({_SUFFIXES}))?$")
_UPLOAD_PREFIX = re.compile(r"^(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}[-_]|[0-9a-f]{8}(?:-|__))(?=.)")
_ROBOFLOW = re.compile(rf"_({_SUFFIXES})\.rf\.[0-9a-z]{{20,}}(?=\.|$)", re.IGNORECASE)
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
    all_endings = {name: endings(name) for name in names}
    shared = Counter(ending for ends in all_endings.values() for ending in ends)
    dropped = {_folder_of(name): 0 for name in found}
    matches = {}
    for name, ends in all_endings.items():
        start = next((start for start, end in enumerate(ends) if end in films and shared[end] == 1), None)
        if start is not None and name not in found:
            matches[name] = start
            dropped[_folder_of(name)] = min(start, dropped.get(_folder_of(name), start))
    fits = {
        name: _best(name, films[all_endings[name][start]])
        for name, start in matches.items()
        if start == dropped[_folder_of(name)]
    }
    _refuse_ties(fits.items())
    return found | {name: fitting[0] for name, fitting in fits.items()}


def original_name(name: str) -> str:
    """A film's name without the folders, and without what Label Studio or Roboflow added to it."""
    last = _last_part(unquote(name)).rpartition("?d=")[2]
    return _ROBOFLOW.sub("", _UPLOAD_PREFIX.sub("", last))


def locate_renamed(names: Collection[str], folder: Path, taken: Collection[Path]) -> dict[str, Path]:
    """The films that a labelling tool gave these names to, where only one film and one name fit.

    Such tools also put `_` for a space. Prefixes that are all digits are dates or ids, and no tool's.
    """
    originals = {name: original for name in names if (original := original_name(name)) != _last_part(name)}
    if all(re.match(r"\d{8}[-_]", _last_part(name)) for name in originals):
        return {}
    films, wanted = defaultdict(list), defaultdict(list)
    for film in find_films(folder)[0]:
        if not any(map(is_mask_folder, film.parts[len(folder.parts) : -1])):
            films[_as_uploaded(film.name)].append(film)
    for name, original in originals.items():
        wanted[_as_uploaded(original)].append(name)
    single = ((some[0], films[key][0]) for key, some in wanted.items() if len(some) == len(films[key]) == 1)
    return {name: film for name, film in single if film not in taken}


def _last_part(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[2]


def _as_uploaded(name: str) -> str:
    return re.sub(r"[\W_]+", "_", bare_name(name)).strip("_")


def bare_name(name: str) -> str:
    """A film's name without its folders, suffix and letter case."""
    return endings(name)[-1]


def _folder_of(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[0]


def endings(name: str) -> list[str]:
    """`a/b/c`, `b/c` and `c` for `a/b/c.png`."""
    parts = _SUFFIX.sub("", composed(name).lower()).replace("\\", "/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _by_ending(films: Iterable[Path], folder: Path) -> dict[str, list[Path]]:
    index = defaultdict(list)
    for film in films:
        parts = film.parts[len(folder.parts) :]
        if not any(map(is_mask_folder, parts[:-1])):
            for ending in endings("/".join(parts)):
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
            "Give the one folder that holds the films as `images`"
        )
