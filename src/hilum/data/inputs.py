"""From the paths that a user names to the films that they stand for."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from hilum.errors import HilumError
from hilum.film.find import is_film, search
from hilum.film.names import printable
from hilum.film.provenance import is_signed, is_unfinished
from hilum.parallel import Progress, silent

if TYPE_CHECKING:
    from hilum.data import Row


@dataclass(frozen=True, slots=True)
class Entry:
    """A film to work on. `source` is its name in the results; `row` is its row, if a manifest named it.

    Its path is kept as text, in `file`, which for an archive takes a third of the memory.
    """

    source: str
    file: str
    row: "Row | None" = None

    @property
    def path(self) -> Path:
        return Path(self.file)


@dataclass(frozen=True)
class Inputs:
    """`strays` counts the other files in the folders, an earlier run's masks and overlays among them."""

    films: list[Entry]
    strays: int
    _identities: set[int | None] = field(repr=False)

    def __contains__(self, path: Path) -> bool:
        """Whether writing to `path` would replace a film, a manifest or a mask that a manifest names."""
        identity = _identity(path)
        return identity is not None and identity in self._identities


def gather_inputs(
    paths: Iterable[str | Path], *, split: str | None = None, progress: Progress = silent
) -> Inputs:
    """The films of files, folders (searched in depth) and manifests, in order and each once.

    `split` keeps only the manifests' rows of that split.
    """
    films: dict[str, Entry] = {}
    identities: set[int | None] = set()
    strays = 0
    for path in map(Path, paths):
        if not path.exists():
            raise HilumError(f"{path}: no such file or folder")
        if _is_manifest(path):
            entries = _from_manifest(path, split, identities)
        elif split is not None:
            raise HilumError(f"{path} is not a manifest, so it has no split {split!r}")
        else:
            files, skipped = _from_folder(path, progress) if path.is_dir() else ([str(path)], 0)
            strays += skipped
            entries = [Entry(printable(file), file) for file in files]
            identities.update(map(_identity, files))
        for entry in entries:
            place = os.path.abspath(entry.file)  # noqa: PTH100 (a link is a film of its own)
            if place in films and _identity(films[place].file) != _identity(entry.file):
                place = os.path.realpath(entry.file)  # `..` after a link leads elsewhere than it seems to
            films.setdefault(place, entry)
    if not films:
        raise HilumError("found no films" + (f", only {strays} other file(s)" if strays else ""))
    return Inputs(_told_apart(list(films.values())), strays, identities)


def _is_manifest(path: Path) -> bool:
    if path.is_dir() or is_film(path):
        return False
    from hilum.data.table import is_table  # not above: films and folders have no use for `hilum.data`

    return is_table(path)


def _told_apart(films: list[Entry]) -> list[Entry]:
    """Two manifests can write one name for two films, which then go by their whole paths."""
    uses = Counter(film.source for film in films)
    return [film if uses[film.source] == 1 else replace(film, source=printable(film.path)) for film in films]


def _from_folder(folder: Path, progress: Progress) -> tuple[list[str], int]:
    films, strays = [], 0
    for path, is_one in search(folder, is_unfinished, progress):
        if is_one and not is_signed(path):
            films.append(str(path))
        else:
            strays += 1
    return sorted(films, key=lambda film: film.replace(os.sep, "\0")), strays  # folder by folder


def _from_manifest(path: Path, split: str | None, identities: set[int | None]) -> list[Entry]:
    """A manifest's films. It, and every file that it names, join the `identities`."""
    from hilum.data import read_manifest

    manifest = read_manifest(path)
    by_file: dict[str, Row] = {}
    for row in manifest.select(split):
        if row.file not in by_file or row.label("boxes"):  # of a film's rows, keep one that knows its boxes
            by_file[row.file] = row
    files = (file for row in manifest.rows for file in (row.path, row.lung_mask, row.opacity_mask) if file)
    identities.update(map(_identity, chain([path], files)))
    return [Entry(row.file, str(row.path), row) for row in by_file.values()]


def _identity(path: str | Path) -> int | None:
    """The same for every spelling of a file: through links, and in any case on a case-blind disk."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_ino << 64 | status.st_dev
