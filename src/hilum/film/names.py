"""The names by which films are shown, and those of the files that are written for them."""

import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

_SEPARATOR = re.compile(r"[/\\]" if os.sep == "\\" else "/")
_LONGEST = 160  # bytes; file systems allow 255, and a number and suffixes are added


def printable(path: str | Path) -> str:
    """A path as text that JSON can hold: a byte that is not UTF-8 is written as `\\xe9`."""
    text = os.fspath(path)
    return text if text.isascii() else os.fsencode(text).decode(errors="backslashreplace")


def common_folder(paths: Iterable[str]) -> str:
    """The text with which all the paths begin, up to its last separator."""
    start = os.path.commonprefix(list(paths))  # noqa: RUF071 (it is cut at a separator below)
    return start[: max((each.end() for each in _SEPARATOR.finditer(start)), default=0)]


def short_name(path: str, roots: Collection[str]) -> str:
    """A path from the outermost of `roots` that holds it. Each root ends in a separator."""
    ends = (each.end() for each in _SEPARATOR.finditer(path))
    return path[next((end for end in ends if path[:end] in roots), 0) :]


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
