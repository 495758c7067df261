"""Telling films from the other files in a folder."""

import os
import re
from pathlib import Path

HEAD = 512
"""The bytes at the start of a file that tell its format."""

_SUFFIXES = {".dcm", ".dicom", ".png", ".jpg", ".jpeg", ".tif", ".tiff"}
_SIGNATURES = {
    # First, because a DICOM preamble may itself be a TIFF header.
    "DICOM": rb".{128}DICM|(DICM)?(\x02\x00[\x00-\x02]\x00|\x08\x00[\x00-\x18]\x00)([A-Z]{2}|.\x00\x00\x00)",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff",
    "TIFF": rb"II[*+]\x00|MM\x00[*+]",
}


def format_of(head: bytes) -> str | None:
    """`DICOM`, `PNG`, `JPEG` or `TIFF`, from a file's first bytes."""
    return next((name for name, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), None)


def is_film(path: str | Path) -> bool:
    """Whether a file is meant as a film, by its suffix or first bytes. It may yet fail to load."""
    path = Path(path)
    if path.name.startswith("._") or path.name.upper() == "DICOMDIR" or not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() in _SUFFIXES or format_of(file.read(HEAD)) is not None


def find_films(folder: str | Path) -> tuple[list[Path], list[Path]]:
    """The films in a folder and all below it, and the other files, each sorted by path."""
    films: list[Path] = []
    strays: list[Path] = []
    for parent, _, names in os.walk(folder):
        for name in names:
            path = Path(parent, name)
            (films if is_film(path) else strays).append(path)
    return sorted(films), sorted(strays)
