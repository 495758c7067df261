"""Writing files so that a mistake or a failure leaves the old ones whole."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hilum.errors import HilumError


def need_folder(folder: Path) -> None:
    """Refuse, before any work, a file where results are to go into a folder."""
    if folder.exists() and not folder.is_dir():
        raise HilumError(f"{folder} is a file, where the results need a folder; write elsewhere")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
