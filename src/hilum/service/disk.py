"""The data folder: private, held by one service, and written so that a power cut loses nothing."""

import fcntl
import os
from pathlib import Path
from typing import BinaryIO

from hilum.errors import HilumError

DATABASE = "hilum.sqlite"
FILM = "film"
_LOCK = "hilum.lock"


def film_folder(root: Path, film: int) -> Path:
    return root / "films" / str(film // 1000) / str(film)


def claim(folder: Path) -> BinaryIO:
    """Make `folder` private, and return a file that keeps other services out of it until it is closed."""
    if folder.exists() and not folder.is_dir():
        raise HilumError(f"{folder} is a file, where the service needs a folder; choose another `data`")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    names = {path.name for path in folder.iterdir()} - {"lost+found", ".DS_Store"}
    if names and not names & {DATABASE, _LOCK}:
        raise HilumError(f"{folder} holds other files; give `data` a new or empty folder")
    if DATABASE not in names and any(folder.glob("films/*/*")):  # new films would take their numbers
        raise HilumError(f"{folder} holds films but no {DATABASE}; restore that, or choose another `data`")
    folder.chmod(0o700)
    (folder / _LOCK).touch(0o600)
    lock = (folder / _LOCK).open("ab")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise HilumError(
            f"another hilum serve is using {folder}; stop it, or choose another `data`"
        ) from None
    return lock


def sync(*paths: Path) -> None:
    """Wait until files, or the names in folders, are on the disk."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
