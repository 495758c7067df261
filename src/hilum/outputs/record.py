"""The hidden file in which a command records what it wrote, so that a later run can tell if it was edited.

It has a line of JSON for each file. A line is added before its file moves into place, so after a kill both
the old and the new version are known. At the end of a run, it is rewritten with one line for each file.
"""

import hashlib
import json
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from hilum.files import replacing

_CLOCK_STEP_NS = 2_000_000_000  # the coarsest file times, FAT's


class _Version(NamedTuple):
    """A file's content. `times` spares reading it again, for as long as the file still has those times."""

    size: int
    digest: str
    times: list[int] | None = None


class Record:
    """Files go by their names: their paths from the record's folder, with forward slashes."""

    def __init__(self, path: Path) -> None:
        self._path, self._folder = path, path.parent
        self._versions: dict[str, list[_Version]] = {}
        self._changed = False
        with suppress(FileNotFoundError), path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError, TypeError):  # a kill or a full disk can cut a line short
                    name, *version = json.loads(line)
                    if is_inside(name):
                        self._versions.setdefault(name, []).append(_Version(*version))

    @property
    def names(self) -> Collection[str]:
        return self._versions.keys()

    def is_unedited(self, name: str) -> bool:
        """Whether a file is as it was recorded. A copy of it is too, so a folder can be moved."""
        path = self._folder / name
        try:
            size, times = _size_and_times(path)
            versions = [each for each in self._versions.get(name, ()) if each.size == size]
            if not versions or any(each.times == times for each in versions):
                return bool(versions)
            digest = _digest(path)
        except OSError:
            return False
        if all(each.digest != digest for each in versions):
            return False
        self._versions[name], self._changed = [_Version(size, digest, times)], True
        return True

    def move_in(self, source: Path, name: str) -> None:
        """Record the file `source`, and then move it into place."""
        version = _Version(source.stat().st_size, _digest(source))
        self._versions.setdefault(name, []).append(version)
        self._changed = True
        with self._path.open("a", encoding="ascii") as lines:
            lines.write(f"\n{json.dumps([name, *version])}")
        path = source.replace(self._folder / name)
        self._versions[name] = [version._replace(times=_size_and_times(path)[1])]

    def forget(self, name: str) -> None:
        self._changed |= self._versions.pop(name, None) is not None

    def save(self) -> None:
        """Times that are too recent are left out, because an edit might not change them."""
        if not self._versions:
            self._path.unlink(missing_ok=True)
        elif self._changed:
            recent = time.time_ns() - _CLOCK_STEP_NS
            with replacing(self._path) as temporary, temporary.open("w", encoding="ascii") as lines:
                for name in sorted(self._versions):
                    for size, digest, times in self._versions[name]:
                        settled = times if times and max(times) < recent else None
                        lines.write(f"{json.dumps([name, size, digest, settled])}\n")


def is_inside(name: str) -> bool:
    path = PurePath(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts


def _size_and_times(path: Path) -> tuple[int, list[int]]:
    """The inode's time counts too, because a program can set the other one back."""
    status = path.stat()
    return status.st_size, [status.st_mtime_ns, status.st_ctime_ns]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
