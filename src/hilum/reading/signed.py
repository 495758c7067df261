"""PNG files that carry hilum's name, so that a later run tells them from a user's films and masks."""

from pathlib import Path

from hilum.film.save import png_chunk

PICTURES = {"lungs": "masks", "opacity": "masks", "overlay": "overlays"}
"""What a run can write for each film, and the folder that it goes in."""


_HEADER_END = 33  # every PNG starts with 8 fixed bytes and an IHDR chunk of 25
_SIGNATURE = png_chunk(b"tEXt", b"Software\0hilum read")
_ENDINGS = tuple(f".{kind}.png" for kind in PICTURES)


def picture_path(name: str, kind: str) -> str:
    """Where a film's picture lies in a run's folder, such as `masks/a.lungs.png`."""
    return f"{PICTURES[kind]}/{name}.{kind}.png"


def write_signed(path: Path, png: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(png[:_HEADER_END] + _SIGNATURE + png[_HEADER_END:])


def is_signed(path: Path) -> bool:
    """Whether a file is a mask or an overlay that a run wrote."""
    if not path.name.endswith(_ENDINGS):
        return False
    try:
        with path.open("rb") as file:
            return file.read(_HEADER_END + len(_SIGNATURE))[_HEADER_END:] == _SIGNATURE
    except OSError:
        return False
