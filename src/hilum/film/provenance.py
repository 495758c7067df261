"""Results that carry hilum's name, so that a later run tells them from a user's films and masks."""

import os
import re
from pathlib import Path

from hilum.film.save import png_chunk

SOFTWARE = "hilum read"
"""A PNG's `Software`, and a DICOM object's Manufacturer's Model Name."""

_PNG = {"lungs": "masks", "opacity": "masks", "overlay": "overlays"}
DICOM_KINDS = ("film", "capture", "presentation", "segmentation", "report")
PICTURES = _PNG | dict.fromkeys(DICOM_KINDS, "dicom")
"""What a run can write for each film, and the folder that it goes in."""

UNFINISHED = "unfinished-"
"""With eight hex digits, the folder of a run that is not whole, where a kill can leave half a file."""

_HEADER_END = 33  # every PNG starts with 8 fixed bytes and an IHDR chunk of 25
_SIGNATURE = png_chunk(b"tEXt", b"Software\0" + SOFTWARE.encode())
_PICTURE_NAME = re.compile(r".*\.\w+\.png", re.DOTALL)
_DICOM_START = 4096  # bytes that hold the Manufacturer's Model Name, (0008,1090), in either VR encoding
_DICOM_SIGNATURE = re.compile(rb"\x08\x00\x90\x10(LO\n\x00|\n\x00\x00\x00)" + SOFTWARE.encode())


def picture_path(name: str, kind: str) -> str:
    """Where a film's picture lies in a run's folder, such as `masks/a.lungs.png`."""
    folder = PICTURES.get(kind, "masks")
    return f"{folder}/{name}.{kind}.{'dcm' if folder == 'dicom' else 'png'}"


def write_signed(path: Path, png: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(png[:_HEADER_END] + _SIGNATURE + png[_HEADER_END:])


def is_unfinished(folder: Path) -> bool:
    return bool(re.fullmatch(UNFINISHED + "[0-9a-f]{8}", folder.name))


def is_signed(path: Path) -> bool:
    """Whether a file is a mask or an overlay that a run wrote, or a DICOM result under any name."""
    is_png = bool(_PICTURE_NAME.fullmatch(path.name))
    if not is_png and (path.suffix.lower() in (".png", ".jpg") or not os.path.isfile(path)):  # noqa: PTH113
        return False
    try:
        with path.open("rb") as file:
            start = file.read(_DICOM_START)
    except OSError:
        return False
    return start.startswith(_SIGNATURE, _HEADER_END) if is_png else bool(_DICOM_SIGNATURE.search(start))
