"""What the paths in a table's cells name."""

import os
import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from unicodedata import normalize

_PATH_LIKE = re.compile(r"[/\\]|\.[a-z][a-z0-9]{1,4}$", re.IGNORECASE)
_WORDS = re.compile(r"[\s:]|^\D+$")
_DATE = re.compile(r"\b\d{1,4}/\d{1,2}/\d{1,4}\b")
_LONGEST_FOOTER = 5


def looks_like_path(cell: str) -> bool:
    """Whether text has a folder or a file's suffix."""
    return bool(_PATH_LIKE.search(_DATE.sub("", cell)))


def on_disk(folder: Path, cell: str) -> Path:
    """The path that a cell gives from `folder`, with each accent joined or apart as the disk has it."""
    cell = cell.replace("\\", "/")
    if cell.isascii():
        return folder / cell
    for part in Path(cell).parts:
        spellings = [folder / name for name in (part, normalize("NFC", part), normalize("NFD", part))]
        folder = next(filter(os.path.exists, spellings), spellings[0])
    return folder


def footer_length(folder: Path, names: Sequence[str]) -> int:
    """How many of the last `names` are words, such as `Total: 120`, under a list of files that are not."""

    def is_words(name: str) -> bool:
        if looks_like_path(name) or not _WORDS.search(name):
            return False
        return not os.path.exists(on_disk(folder, name))  # noqa: PTH110 - it never raises

    count = len([*takewhile(is_words, reversed(names))])
    above = names[:-count] if 0 < count <= _LONGEST_FOOTER else ()
    return count if above and not any(map(is_words, above)) else 0
