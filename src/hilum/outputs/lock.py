"""A lock that ends with its process, however that ends, and whose file is removed on release."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hilum.errors import HilumError

if sys.platform == "win32":

    def _acquire(path: Path) -> int | None:
        """Windows deletes a temporary file when its process ends."""
        try:
            return os.open(path, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
        except FileExistsError:
            return None

else:
    import fcntl

    def _acquire(path: Path) -> int | None:
        descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return None
        except OSError:  # some network file systems have no locks, and must still be usable
            return descriptor
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                return descriptor
        os.close(descriptor)  # its last holder removed this file in the meantime
        return _acquire(path)

    def _close_in_child() -> None:
        """A forked worker that outlives a killed run would otherwise keep its locks."""
        while _held:
            os.close(_held.pop())

    os.register_at_fork(after_in_child=_close_in_child)

_held: set[int] = set()


@contextmanager
def locked(path: Path, place: Path) -> Iterator[None]:
    """Hold the lock file `path`, which guards `place`, or refuse at once."""
    try:
        descriptor = _acquire(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(place)) from error  # the user knows of no lock file
    if descriptor is None:
        raise HilumError(f"another run is writing to {place}; wait for it to end, or write elsewhere")
    _held.add(descriptor)
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        _held.discard(descriptor)
        os.close(descriptor)
