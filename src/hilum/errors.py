"""The errors that a user can cause and mend."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class HilumError(Exception):
    """Something is wrong with the input. The message is written for the user and names the cause."""


class DiskFullError(HilumError, OSError):
    """There is no room for a file, on the disk or within the user's quota."""


# Libraries pass the system's error on in their own classes and without its number, but keep its words.
_NO_ROOM = (*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)), "database or disk is full")


@contextmanager
def reporting_full_disk(place: Path | None = None) -> Iterator[None]:
    """Turn any failure that a full disk caused, while writing to `place`, into a `DiskFullError`."""
    try:
        yield
    except DiskFullError:
        raise
    except Exception as error:
        reason = next((words for cause in _causes(error) for words in _NO_ROOM if words in str(cause)), None)
        if reason is None:
            raise
        where = f" to {place}" if place else ""
        full = DiskFullError(
            f"the disk is full: cannot write{where} ({reason}). Free some space and run again"
        )
        for note in getattr(error, "__notes__", ()):
            full.add_note(note)
        raise full from error


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of an optional library into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise HilumError(
            f"{error.name} is not installed. In hilum's checkout, run: pip install '.[{extra}]'"
        ) from error


def explain(error: "ValidationError") -> str:
    """Each problem that pydantic found, as `key: what is wrong`."""
    return "; ".join(
        ": ".join(
            filter(None, [".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")])
        )
        for problem in error.errors()
    )
