"""Names for the files that are written for each film."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

_LONGEST = 160  # bytes; file systems allow 255, and a number and suffixes are added


def printable(path: str | Path) -> str:
    """A path as text that JSON can hold: a byte that is not UTF-8 is written as `\\xe9`."""
    text = os.fspath(path)
    return text if text.isascii() else os.fsencode(text).decode(errors="backslashreplace")


def _stem(path: Path) -> str:
    """A film's name without its suffix. The last part of a UID is no suffix."""
    return path.name if path.suffix[1:].isdigit() else path.stem


def output_names(films: Iterable[Path], is_free: Callable[[str], bool] = lambda name: True) -> Iterator[str]:
    """A name without a suffix for each film: `x`, then `x-2` for the next film that would be `x` or `X`.

    No two are the same file on any disk. A name that `is_free` refuses is passed over.
    """
    taken: set[str] = set()
    next_number: dict[str, int] = {}
    for film in films:
        name = stem = _portable(_stem(film))
        while name.casefold() in taken or not is_free(name):
            number = next_number.get(stem.casefold(), 2)
            next_number[stem.casefold()] = number + 1
            name = f"{stem}-{number}"
        taken.add(name.casefold())
        yield name


def _portable(stem: str) -> str:
    plain = re.sub(r"[^\w.-]", "_", unicodedata.normalize("NFKC", stem))
    return plain.encode()[:_LONGEST].decode(errors="ignore").strip(".") or "film"
