"""The files that a run writes for each film. They carry hilum's name, so that no run takes one for a film."""

import os
import re
from pathlib import Path

from hilum.film.save import png_chunk

SOFTWARE = "hilum read"
"""A PNG's `Software`, and a DICOM object's Manufacturer's Model Name."""

MASKS, OVERLAYS, DICOM = "masks", "overlays", "dicom"
DICOM_KINDS = ("film", "capture", "presentation", "segmentation", "report")

UNFINISHED = "unfinished-"
"""With eight hex digits, the folder of a run that is not whole, where a kill can leave half a file."""

_HEADER_END = 33  # every PNG starts with 8 fixed bytes and an IHDR chunk of 25
_MARK = png_chunk(b"tEXt", b"Software\0" + SOFTWARE.encode())
_PICTURE_NAME = re.compile(r".*\.\w+\.png", re.DOTALL)
_DICOM_START = 4096  # bytes that hold the Manufacturer's Model Name, (0008,1090), in either VR encoding
_DICOM_MARK = re.compile(rb"\x08\x00\x90\x10(LO\n\x00|\n\x00\x00\x00)" + SOFTWARE.encode())


def mask_path(name: str, mask: str) -> str:
    """Where a film's mask lies in a run's folder, such as `masks/a.lungs.png`."""
    return f"{MASKS}/{name}.{mask}.png"


def overlay_path(name: str) -> str:
    return f"{OVERLAYS}/{name}.overlay.png"


def dicom_path(name: str, kind: str) -> str:
    return f"{DICOM}/{name}.{kind}.dcm"


def name_in(path: str) -> str:
    """The film's name in the path of its mask, overlay or DICOM result."""
    return path.partition("/")[2].rsplit(".", 2)[0]


def with_provenance(png: bytes) -> bytes:
    return png[:_HEADER_END] + _MARK + png[_HEADER_END:]


def is_unfinished(folder: Path) -> bool:
    return bool(re.fullmatch(UNFINISHED + "[0-9a-f]{8}", folder.name))


def has_provenance(path: Path) -> bool:
    """Whether a file is a mask or an overlay that a run wrote, or a DICOM result under any name."""
    is_png = bool(_PICTURE_NAME.fullmatch(path.name))
    if not is_png and (path.suffix.lower() in (".png", ".jpg") or not os.path.isfile(path)):  # noqa: PTH113
        return False
    try:
        with path.open("rb") as file:
            start = file.read(_DICOM_START)
    except OSError:
        return False
    return start.startswith(_MARK, _HEADER_END) if is_png else bool(_DICOM_MARK.search(start))
