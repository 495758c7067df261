"""Telling films from the other files in a folder."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from hilum.parallel import Progress, silent

HEAD = 512
"""The bytes at the start of a file that tell its format."""

_MANY = 2000  # files that take long enough to be worth a progress bar
SUFFIXES = {
    "DICOM": (".dcm", ".dicom"),
    "PNG": (".png",),
    "JPEG": (".jpg", ".jpeg", ".jfif"),
    "TIFF": (".tif", ".tiff"),
    "WebP": (".webp",),
    "AVIF": (".avif",),
    "GIF": (".gif",),
    "BMP": (".bmp",),
    "JPEG 2000": (".jp2", ".j2k"),
    "JPEG XL": (".jxl",),
}
"""The suffixes of each format, with the usual one first."""

_NAMED_AS_FILMS = {".heic", *(suffix for suffixes in SUFFIXES.values() for suffix in suffixes)}
_SIGNATURES = {
    "DICOM": (  # first, because a DICOM preamble may itself be a TIFF header
        rb".{128}DICM"
        rb"|[\x02\x08]\x00[\x00-\x60]\x00([A-Z]{2}|.\x00\x00\x00)"  # no preamble: a tag, and its VR or length
        rb"|\x00\x08\x00[\x00-\x60][A-Z]{2}"  # the same, big endian
    ),
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff",
    "TIFF": rb"II[*+]\x00|MM\x00[*+]",
    "WebP": rb"RIFF.{4}WEBP",
    "AVIF": rb".{4}ftyp.{0,28}avi[fs]",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\x00\x00\x00",  # the length of its second header
    "JPEG 2000": rb"\xff\x4f\xff\x51|\x00\x00\x00\x0cjP  ",
    "JPEG XL": rb"\xff\x0a|\x00\x00\x00\x0cJXL ",
}
_SOP_CLASS = re.compile(rb"1\.2\.840\.10008\.(1\.3\.10|5\.1\.4\.1\.1\.\d+)")
_NOT_FILMS = {
    b"1.3.10": "directory",
    b"5.1.4.1.1.9": "waveform",
    b"5.1.4.1.1.11": "presentation state",
    b"5.1.4.1.1.66": "segmentation, registration or raw data object",
    b"5.1.4.1.1.88": "structured report",
    b"5.1.4.1.1.104": "document",
    b"5.1.4.1.1.481": "radiotherapy object",
}


def format_of(head: bytes) -> str | None:
    """A key of `SUFFIXES`, such as `DICOM` or `PNG`, from a file's first bytes."""
    return next((name for name, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), None)


def other_dicom_object(head: bytes) -> str | None:
    """What a DICOM file is, if its first bytes show that it is no film."""
    return other_sop_class(head) if format_of(head) == "DICOM" else None


def other_sop_class(text: bytes) -> str | None:
    """What the first SOP class that a text names is, if that is no film."""
    sop_class = _SOP_CLASS.search(text)
    return _NOT_FILMS.get(sop_class[1]) if sop_class else None


def is_film(path: str | Path) -> bool:
    """Whether a file is meant as a film, by its first bytes or its suffix. It may yet fail to load."""
    path = Path(path)
    named_as_film = path.suffix.lower() in _NAMED_AS_FILMS and not path.name.startswith(".")
    try:
        if not path.is_file():
            return named_as_film and not path.exists()  # a broken link
        with path.open("rb") as file:
            head = file.read(HEAD)
    except OSError:
        return not path.name.startswith(".")  # so that loading it reports the cause
    if path.name.upper() == "DICOMDIR" or other_dicom_object(head):
        return False
    return named_as_film or format_of(head) is not None


def find_films(folder: str | Path) -> tuple[list[Path], list[Path]]:
    """The films that a `search` finds, and the strays, each sorted by path."""
    films: list[Path] = []
    strays: list[Path] = []
    for path, is_one in search(folder):
        (films if is_one else strays).append(path)
    return sorted(films), sorted(strays)


def search(
    folder: str | Path, skip: Callable[[Path], bool] = lambda _: False, progress: Progress = silent
) -> Iterator[tuple[Path, bool]]:
    """Each file in a folder and in all below it but those to `skip`, and whether it is a film.

    A hidden folder is one stray. A folder that cannot be listed is among the films, so that loading it
    reports the cause. Links are followed, but never upwards, and no folder is searched twice.
    """
    seen = set(Path(folder).resolve().parents)
    pending, met = deque([Path(folder)]), 0
    while pending:
        parent = pending.popleft()
        if (real := parent.resolve()) in seen:
            continue
        seen.add(real)
        try:
            names = sorted(os.listdir(parent))  # noqa: PTH208 (names take less memory)
        except OSError:
            yield parent, True
            continue
        met += len(names)
        for done, path in enumerate(map(parent.joinpath, names), met - len(names) + 1):
            if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir can raise)
                yield path, is_film(path)
            elif path.name.startswith("."):
                yield path, False
            elif not skip(path):  # links wait until last, so that a folder is found under its own name
                (pending.append if path.is_symlink() else pending.appendleft)(path)
            if met >= _MANY and (done % 100 == 0 or done == met):
                progress("Finding films", done, met)
