"""From the paths that a user names to the films that they stand for."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hilum.data.coco_ids import has_known_boxes
from hilum.data.manifest import Manifest, ManifestSource, read_manifest
from hilum.data.row import Row
from hilum.data.table import is_table
from hilum.errors import HilumError
from hilum.film.find import is_film, search
from hilum.film.names import common_folder, printable, short_name
from hilum.film.provenance import has_provenance, is_unfinished
from hilum.parallel import Progress, silent

_VAGUE_VIEWS = (None, "unknown", "other", "frontal")  # these say less than a header may


@dataclass(frozen=True, slots=True)
class InputFilm:
    """A film to work on. `source` is its name in the results; `row` is its row, if a manifest named it.

    Its path is kept as text, in `file`, which for an archive takes a third of the memory.
    """

    source: str
    file: str
    row: Row | None = None

    @property
    def path(self) -> Path:
        return Path(self.file)

    def age_and_view(self) -> tuple[float | None, str | None]:
        """The patient's age and the view, where its row gives them."""
        if self.row is None:
            return None, None
        is_vague = self.row.class_label("view") in _VAGUE_VIEWS
        return self.row.number("age"), None if is_vague else self.row.label("view")


@dataclass(frozen=True)
class Inputs:
    """`strays` counts the other files in the folders, an earlier run's masks and overlays among them.

    `roots` are the folders from which people are shown the films' sources. `places` are the whole paths of
    the folders that were named, or that hold what was.
    """

    films: list[InputFilm]
    strays: int
    roots: frozenset[str]
    places: list[str]
    manifests: list[Manifest] = field(repr=False)

    def paths(self) -> Iterator[str | Path]:
        """Every file that no result may replace: the films, the manifests, and each file that those name."""
        yield from (film.file for film in self.films)
        for manifest in self.manifests:
            yield from manifest.files()


def gather_inputs(
    paths: "ManifestSource | Iterable[ManifestSource]",
    *,
    split: str | None = None,
    progress: Progress = silent,
) -> Inputs:
    """The films of files, folders (searched in depth) and manifests, in order and each once.

    `split` keeps only the manifests' rows of that split.
    """
    films: dict[str, InputFilm] = {}
    manifests, folders, single_files = [], [], []
    strays, given = 0, list(map(_opened, _each_of(paths)))
    for path in given:
        if isinstance(path, Manifest):
            manifests.append(path)
            entries = _from_manifest(path.select(split))
        elif split is not None:
            raise HilumError(f"{path} is not a manifest, so it has no split {split!r}")
        elif path.is_dir():
            files, skipped = _from_folder(path, progress)
            entries, strays = [InputFilm(printable(file), file) for file in files], strays + skipped
            folders.append(printable(path if len(given) == 1 else path.parent).rstrip(os.sep) + os.sep)
        else:
            entries = [InputFilm(printable(path), str(path))]
            single_files.append(entries[0].source)
        for entry in entries:
            place = os.path.abspath(entry.file)  # noqa: PTH100 (a link is a film of its own)
            if place in films and _identity(films[place].file) != _identity(entry.file):
                place = os.path.realpath(entry.file)  # `..` after a link leads elsewhere than it seems to
            films.setdefault(place, entry)
    if not films:
        raise HilumError("found no films" + (f", only {strays} other file(s)" if strays else ""))
    distinct = _told_apart(list(films.values()))
    places = {_folder_of(each) for each in given}
    return Inputs(distinct, strays, _roots(distinct, folders, single_files), sorted(places), manifests)


def _roots(films: list[InputFilm], folders: list[str], single_files: list[str]) -> frozenset[str]:
    """A manifest's relative paths stay as they are. Where two films would get one name, less is left out."""
    absolute = (film.source for film in films if film.row and os.path.isabs(film.source))  # noqa: PTH117
    roots = frozenset([*folders, common_folder(single_files), common_folder(absolute)])
    if len({short_name(film.source, roots) for film in films}) == len(films):
        return roots
    return frozenset([common_folder(film.source for film in films)])


def _each_of(given: Any) -> Iterable[Any]:
    """A DataFrame and a manifest can be iterated, but each is one input. Both have `columns`."""
    return [given] if isinstance(given, str | os.PathLike) or hasattr(given, "columns") else given


def _opened(given: Any) -> Path | Manifest:
    """A manifest in any form, or else the path of a film or a folder."""
    if hasattr(given, "columns"):
        return read_manifest(given)
    if not isinstance(given, str | os.PathLike):
        raise HilumError(
            f"give paths, a manifest or a DataFrame, not {type(given).__name__}; "
            "hilum.read_many reads films in memory"
        )
    if not (path := Path(given)).exists():
        raise HilumError(f"{path}: no such file or folder")
    return read_manifest(path) if not path.is_dir() and not is_film(path) and is_table(path) else path


def _folder_of(given: Path | Manifest) -> str:
    path = given.path if isinstance(given, Manifest) else given
    return str((path if path.is_dir() else path.parent).absolute())


def _told_apart(films: list[InputFilm]) -> list[InputFilm]:
    """Two manifests can write one name for two films, which then go by their whole paths."""
    uses = Counter(film.source for film in films)
    return [film if uses[film.source] == 1 else replace(film, source=printable(film.path)) for film in films]


def _from_folder(folder: Path, progress: Progress) -> tuple[list[str], int]:
    films, strays = [], 0
    for path, is_one in search(folder, is_unfinished, progress):
        if is_one and not has_provenance(path):
            films.append(str(path))
        else:
            strays += 1
    return sorted(films, key=lambda film: film.replace(os.sep, "\0")), strays  # folder by folder


def _from_manifest(manifest: Manifest) -> list[InputFilm]:
    by_file: dict[str, Row] = {}
    for row in manifest:
        if row.file not in by_file or has_known_boxes(row):  # of a film's rows, keep one that knows its boxes
            by_file[row.file] = row
    return [InputFilm(row.file, str(row.path), row) for row in by_file.values()]


def _identity(path: str | Path) -> int | None:
    """The same for every spelling of a file: through links, and in any case on a case-blind disk."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_ino << 64 | status.st_dev
