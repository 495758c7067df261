"""Which film of a manifest a reading is of."""

import filecmp
import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from enum import IntEnum
from functools import cached_property
from pathlib import Path

import numpy as np

from hilum.data import Row
from hilum.data.columns import composed
from hilum.errors import HilumError
from hilum.film import FilmError, load
from hilum.parallel import threaded


class Likeness(IntEnum):
    """How a reading's `source` names a film. The closest reading of a film is the one that is scored."""

    AS_WRITTEN = 0
    SAME_FILE = 1
    END_OF_ITS_PATH = 2  # read from another working directory
    ENDS_WITH_ITS_NAME = 3  # read from a copy in another place


def film_key(file: str) -> str:
    """One spelling of a path: `./a\\b.png` and `a/b.png` are the same film."""
    return os.path.normpath(file.replace("\\", "/")).replace(os.sep, "/")


def pixel_checksum(path: Path) -> str:
    """The same for a film under any name, and however its header or its lossless encoding has changed."""
    return hashlib.sha256(np.rint(load(path).pixels * 65535).astype("<u2").tobytes()).hexdigest()[:32]


class FilmIndex:
    """The films of a manifest, by the ways in which a reading may name them."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows = {film_key(row.file): row for row in rows}

    def find(self, source: str) -> tuple[str, Likeness] | None:
        """The `film_key` of the film that `source` names, if any. Naming several is an error."""
        name = film_key(source).replace("\0", "")
        if name in self._rows:
            return name, Likeness.AS_WRITTEN
        if same := self._by_location.get(os.path.realpath(name)):
            return same, Likeness.SAME_FILE
        parts = _parts(name)
        likeness, keys = Likeness.END_OF_ITS_PATH, self._by_ending.get(parts)
        if not keys:
            endings = (self._by_name.get(parts[start:]) for start in range(len(parts)))
            likeness, keys = Likeness.ENDS_WITH_ITS_NAME, next(filter(None, endings), [])
        keys = [key for key in keys if not _differ(name, self._rows[key].path)]
        if len(keys) > 1:
            raise HilumError(
                f"the reading of {source} could be of {len(keys)} films, such as {keys[0]} and {keys[1]}. "
                "Read the manifest itself, so that each reading names its row"
            )
        return (keys[0], likeness) if keys else None

    def find_pixels(self, checksum: str) -> str | None:
        """The `film_key` of the first film that has this `pixel_checksum`, if any."""
        return self._by_pixels.get(checksum)

    @cached_property
    def _by_pixels(self) -> dict[str | None, str]:
        def checksum_of(row: Row) -> str | None:
            with suppress(FilmError):
                return pixel_checksum(row.path)
            return None

        pairs = zip(threaded(checksum_of, self._rows.values()), self._rows, strict=True)
        return dict(reversed(list(pairs)))

    @cached_property
    def _by_location(self) -> dict[str, str]:
        return {os.path.realpath(row.path): key for key, row in self._rows.items()}

    @cached_property
    def _by_ending(self) -> dict[tuple[str, ...], list[str]]:
        films = defaultdict(list)
        for key, row in self._rows.items():
            parts = _parts(film_key(str(row.path.absolute())))
            for start in range(len(parts)):
                films[parts[start:]].append(key)
            if (stem := Path(parts[-1]).stem) != parts[-1]:  # tables often name a film without its suffix
                films[stem,].append(key)
        return films

    @cached_property
    def _by_name(self) -> dict[tuple[str, ...], list[str]]:
        films = defaultdict(list)
        for key in self._rows:
            films[_parts(key)].append(key)
        return films


def _differ(source: str, film: Path) -> bool:
    """Whether both files are at hand, and so can be seen to share no more than a name."""
    try:
        return not filecmp.cmp(source, film, shallow=False)
    except OSError:
        return False


def _parts(key: str) -> tuple[str, ...]:
    return tuple(part for part in composed(key).split("/") if part not in ("", ".", ".."))
