"""The colour of each finding and organ, which is the same in every picture, page and DICOM object."""

from zlib import crc32

from hilum.vocabulary import FINDINGS, HEART, LUNGS, OPACITY, PNEUMONIA

Colour = tuple[int, int, int]

HEAT: Colour = (230, 40, 200)
"""Of a class activation map."""

_ANATOMY: dict[str, Colour] = {LUNGS: (86, 180, 233), HEART: (250, 105, 170)}
# Each is light enough for black lettering. The first few, which go to the urgent findings, stay apart for
# colour-blind readers; the pictures also name every finding, so nothing rests on colour alone.
_BUILT_IN: tuple[Colour, ...] = (
    *((250, 225, 70), (255, 110, 40), (190, 160, 255), (40, 215, 190), (255, 105, 115)),
    *((255, 175, 60), (175, 220, 90), (235, 130, 235), (255, 200, 165), (215, 165, 110)),
    *((170, 235, 255), (150, 170, 255), (150, 240, 190), (210, 200, 130), (225, 225, 225)),
)
_OTHERS: tuple[Colour, ...] = (
    *((110, 255, 120), (0, 240, 255), (255, 190, 245), (225, 255, 130)),
    *((255, 150, 130), (130, 140, 255), (130, 200, 160), (235, 190, 0)),
)
_BY_NAME = _ANATOMY | dict(zip(FINDINGS, _BUILT_IN, strict=True))


def colour(name: str) -> Colour:
    """The RGB of a finding, a mask or an organ. That of a user's own follows from its name."""
    return (
        _BY_NAME.get(PNEUMONIA if name == OPACITY else name) or _OTHERS[crc32(name.encode()) % len(_OTHERS)]
    )


def css_colour(name: str) -> str:
    """The `colour` as `#rrggbb`."""
    return f"#{bytes(colour(name)).hex()}"
