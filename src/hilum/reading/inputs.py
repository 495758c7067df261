"""From the paths that a user names to the films that they stand for."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from hilum.errors import HilumError
from hilum.film import find_films, is_film
from hilum.reading.names import printable
from hilum.reading.signed import is_signed

if TYPE_CHECKING:
    from hilum.data import Row

_MANIFESTS = (".csv", ".tsv", ".csv.gz", ".xlsx")


@dataclass(frozen=True, slots=True)
class Entry:
    """A film to work on. `source` is its name in the results; `row` is its row, if a manifest named it."""

    source: str
    path: Path
    row: "Row | None" = None


@dataclass(frozen=True)
class Inputs:
    """`strays` counts the other files in the folders, an earlier run's masks and overlays among them."""

    films: list[Entry]
    strays: int
    _identities: set[tuple[int, int] | None] = field(repr=False)

    def __contains__(self, path: Path) -> bool:
        """Whether writing to `path` would replace a film, a manifest or a mask that a manifest names."""
        identity = _identity(path)
        return identity is not None and identity in self._identities


def gather_inputs(paths: Iterable[str | Path], *, split: str | None = None) -> Inputs:
    """The films of files, folders (searched in depth) and manifests, in order and each once.

    `split` keeps only the manifests' rows of that split.
    """
    films: dict[str, Entry] = {}
    named: list[Path] = []
    strays = 0
    for path in map(Path, paths):
        if not path.exists():
            raise HilumError(f"{path}: no such file or folder")
        if path.name.lower().endswith(_MANIFESTS) and path.is_file() and not is_film(path):
            entries, files = _from_manifest(path, split)
        elif split is not None:
            raise HilumError(f"{path} is not a manifest, so it has no split {split!r}")
        else:
            files, skipped = _from_folder(path) if path.is_dir() else ([path], 0)
            strays += skipped
            entries = [Entry(printable(file), file) for file in files]
        named += files
        for entry in entries:
            films.setdefault(os.path.abspath(entry.path), entry)  # noqa: PTH100 (a link is a film of its own)
    if not films:
        raise HilumError("found no films" + (f", only {strays} other file(s)" if strays else ""))
    return Inputs(_told_apart(list(films.values())), strays, set(map(_identity, named)))


def _told_apart(films: list[Entry]) -> list[Entry]:
    """Two manifests can write one name for two films, which then go by their whole paths."""
    uses = Counter(film.source for film in films)
    return [film if uses[film.source] == 1 else replace(film, source=printable(film.path)) for film in films]


def _from_folder(folder: Path) -> tuple[list[Path], int]:
    found, strays = find_films(folder)
    films = [file for file in found if not is_signed(file)]
    return films, len(strays) + len(found) - len(films)


def _from_manifest(path: Path, split: str | None) -> tuple[list[Entry], list[Path]]:
    from hilum.data import read_manifest

    manifest = read_manifest(path)
    by_file: dict[str, Row] = {}
    for row in manifest.select(split):
        if row.file not in by_file or row.label("boxes"):  # of a film's rows, keep one that knows its boxes
            by_file[row.file] = row
    files = [file for row in manifest.rows for file in (row.path, row.lung_mask, row.opacity_mask) if file]
    return [Entry(row.file, row.path, row) for row in by_file.values()], [path, *files]


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every spelling of a file: through links, and in any case on a case-blind disk."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
