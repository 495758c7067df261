"""Writing a run's files into a folder, or as one file, under the rule for users' files."""

import hashlib
import os
import shutil
import stat
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePath

from hilum.errors import HilumError, reporting_full_disk
from hilum.files import need_folder, replacing
from hilum.outputs.lock import locked
from hilum.outputs.record import Record, is_inside

Name = str | PurePath
"""A file's path from the output folder, such as `masks/a.lungs.png`."""

InputPaths = Iterable[str | Path | None]

_MAX_NAMED = 5  # files in one message


class Outputs:
    """One run's access to its `folder`. Threads may share it. Other processes write into `staging`.

    After the run, `notes` says which earlier results were removed, and which were out of date but had to
    stay.
    """

    def __init__(self, folder: Path, job: str, inputs: InputPaths, overwrite: bool) -> None:
        self.folder, self.overwrite = folder, overwrite
        self.notes: list[str] = []
        self._record, self._staging = Record(folder / f"{job}.record"), folder / f"{job}.staging"
        self._inputs = inputs
        self._claimed: set[str] = set()
        self._current: set[str] = set()
        self._mutex = threading.RLock()

    def claim(self, names: Iterable[Name]) -> None:
        """Call this before the work, with the files that the run may write. It raises if one is in the way.

        A file that is claimed and then not written is out of date, so it is removed when the run succeeds.
        """
        wanted = dict.fromkeys(map(_text, names))
        folders = {name.rpartition("/")[0] for name in wanted}
        for parent in {parent for each in map(PurePath, folders) for parent in (each, *each.parents)}:
            need_folder(self.folder / parent)
        self._check(wanted)
        self._claimed.update(wanted)

    def is_free(self, name: Name) -> bool:
        """Whether a file could be written. For a command that would rather take another name than stop."""
        with self._mutex:
            try:
                self._check([_text(name)])
            except HilumError:
                return False
            return True

    def is_input(self, name: Name) -> bool:
        identity = _identity(self.folder / name)
        return identity is not None and identity in self._input_identities

    def earlier(self) -> list[str]:
        """The names of the files that this command has written here, whether or not they were edited."""
        return [name for name in self._record.names if os.path.lexists(self.folder / name)]

    @contextmanager
    def writing(self, name: Name) -> Iterator[Path]:
        """Yield a temporary path beside the file, with its suffix, that is `put` if the block succeeds."""
        path = self.folder / _text(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        # The name is the same in each run, so the next one reuses what a kill leaves behind.
        temporary = path.with_name(f".hilum-{_checksum(path.name)}{path.suffix}")
        try:
            yield temporary
            self.put(temporary, name)
        finally:
            temporary.unlink(missing_ok=True)

    def put(self, source: Path, name: Name) -> Path:
        """Move a finished file into place. It checks again, since a file can be edited during a long run."""
        name = _text(name)
        with self._mutex:
            self._check([name])
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            self._record.move_in(source, name)
            self._current.add(name)
        return self.folder / name

    @cached_property
    def staging(self) -> Path:
        """An empty, hidden folder for files that are `put` later. It is removed when the run ends."""
        self._staging.mkdir(exist_ok=True)
        return self._staging

    def keep(self, names: Iterable[Name]) -> None:
        """Count these earlier files as results of this run too, so that they are not removed."""
        self._current.update(map(_text, names))

    @contextmanager
    def updating(self, name: Name) -> Iterator[Path]:
        """As `writing`, for a user's file that the command is documented to read and write back.

        Nothing is checked. The result is the user's, so no later run replaces or removes it by itself.
        """
        name = _text(name)
        self._record.forget(name)
        self._current.add(name)
        with replacing(self.folder / name) as temporary:
            yield temporary

    def _check(self, names: Iterable[str]) -> None:
        obstacles = []
        for name in names:
            path = self.folder / name
            if not os.path.lexists(path):
                continue
            if path.is_dir():
                raise HilumError(f"{path} is a folder, where a file is to be written; write elsewhere")
            if self.is_input(name):
                raise HilumError(f"{path} is an input and is not overwritten; write elsewhere")
            if not (self.overwrite or self._record.is_unedited(name) or _is_empty(path)):
                edited = name in self._record.names
                cause = "has been changed since" if edited else "is in the way, and there is no record that"
                obstacles.append(f"{path} {cause} this command wrote it")
        if obstacles:
            them = "it" if len(obstacles) == 1 else "them"
            remedy = f"Move {them}, write elsewhere, or use `overwrite` to replace {them}"
            raise HilumError(f"{_some(obstacles, '; ')}. {remedy}")

    @cached_property
    def _input_identities(self) -> set[tuple[int, int]]:
        return set(filter(None, map(_identity, filter(None, self._inputs))))

    def _remove_stale(self) -> None:
        left, removed = [], []
        parents: set[PurePath] = set()
        # On a disk that ignores case, an old name may be that of a new file.
        current = {name.casefold(): name for name in self._current}
        for name in sorted({*self._record.names, *self._claimed} - self._current):
            path, namesake = self.folder / name, current.get(name.casefold())
            if os.path.lexists(path) and not (
                namesake and _identity(self.folder / namesake) == _identity(path)
            ):
                replaceable = (self.overwrite and name in self._claimed) or self._record.is_unedited(name)
                if self.is_input(name) or not replaceable:
                    left.append(name)
                    continue
                path.unlink()
                removed.append(name)
                parents.update(PurePath(name).parents[:-1])
            self._record.forget(name)
        _remove_if_empty(self.folder / parent for parent in sorted(parents, reverse=True))
        if removed:
            self.notes.append(f"Removed what an earlier run left in {self.folder}: {_by_folder(removed)}.")
        if left:
            self.notes.append(
                f"Not from this run, but left in {self.folder} as edited or as an input: {_some(left, ', ')}."
            )


@contextmanager
def output_folder(
    folder: str | Path,
    command: str,
    names: Iterable[Name] = (),
    *,
    inputs: InputPaths = (),
    overwrite: bool = False,
    cumulative: bool = False,
) -> Iterator[Outputs]:
    """Lock a folder and `claim` the `names` in it. Do the work within the block.

    If the block succeeds, the files that earlier runs of `command` wrote and this one did not are removed,
    unless its runs are `cumulative`. `inputs` is iterated at most once, when a file is found in the way.
    """
    folder = Path(folder).expanduser()
    with _opened(folder, None, command, inputs, overwrite) as outputs:
        outputs.claim(names)
        yield outputs
        if not cumulative:
            outputs._remove_stale()


@contextmanager
def output_file(
    path: str | Path,
    command: str,
    *,
    inputs: InputPaths = (),
    overwrite: bool = False,
    in_place: bool = False,
) -> Iterator[Outputs]:
    """As `output_folder`, for one file, whose name is `path.name`, and any that go with it in its folder.

    Runs that write other files of that folder are not affected. With `in_place`, the file is not claimed, and
    is written with `updating`.
    """
    path = Path(path).expanduser()
    if path.is_dir():
        raise HilumError(f"{path} is a folder; name the file to write")
    with _opened(path.parent, path.name, command, inputs, overwrite) as outputs:
        outputs.claim([] if in_place else [path.name])
        yield outputs
        outputs._remove_stale()


@contextmanager
def _opened(
    folder: Path, file: str | None, command: str, inputs: InputPaths, overwrite: bool
) -> Iterator[Outputs]:
    """A run that writes nothing leaves nothing, not even the folder."""
    new = list(takewhile(lambda each: not each.exists(), [folder, *folder.parents]))
    need_folder(new[-1].parent if new else folder)
    suffix = "" if file is None else f"-{file}" if len(file) <= 48 else f"-{_checksum(file)}"
    with reporting_full_disk(folder), ExitStack() as stack:
        stack.callback(_remove_if_empty, new)
        folder.mkdir(parents=True, exist_ok=True)
        stack.enter_context(locked(folder / f".hilum{suffix}.lock", folder / (file or "")))
        outputs = Outputs(folder, f".hilum-{command.replace(' ', '-')}{suffix}", inputs, overwrite)
        stack.callback(outputs._record.save)
        shutil.rmtree(outputs._staging, ignore_errors=True)
        stack.callback(shutil.rmtree, outputs._staging, ignore_errors=True)
        yield outputs


def _text(name: Name) -> str:
    text = PurePath(name).as_posix()
    if not is_inside(text):
        raise ValueError(f"{name} is not a path within the output folder")
    return text


def _identity(path: str | Path) -> tuple[int, int] | None:
    """The same for all the names and links of a file."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _is_empty(path: Path) -> bool:
    """An empty file, such as `mktemp` makes, has nothing to lose."""
    status = path.lstat()
    return stat.S_ISREG(status.st_mode) and not status.st_size


def _checksum(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:16]


def _some(items: list[str], separator: str) -> str:
    more = [f"and {len(items) - _MAX_NAMED:,} more"] if len(items) > _MAX_NAMED else []
    return separator.join([*items[:_MAX_NAMED], *more])


def _by_folder(names: Iterable[str]) -> str:
    """Such as `report.html, masks/ (12 files)`."""
    counts = Counter("".join(name.partition("/")[:2]) for name in names)
    return ", ".join(
        f"{place} ({count:,} file{'s' * (count > 1)})" if place.endswith("/") else place
        for place, count in counts.items()
    )


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
