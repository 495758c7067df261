"""A film and its findings in the forms that the viewer draws."""

from pathlib import Path

import cv2
import numpy as np
from fastapi import Response

from hilum.film import load
from hilum.geometry import resize
from hilum.reading import Reading
from hilum.reading.colours import HEAT
from hilum.reading.overlay import overlay

_LONGEST_SIDE = 4096  # a tablet's browser draws no larger canvas
_THUMBNAIL = 384
_HEAT_SIDE = 256


def grey_levels(path: Path) -> Response:
    """The film as 16-bit numbers, so that a narrow window shows what 8 bits would lose."""
    film = load(path)
    pixels, aspect = film.pixels, film.spacing[0] / film.spacing[1] if film.spacing else 1
    if (shrink := _LONGEST_SIDE / max(pixels.shape)) < 1:
        pixels = resize(pixels, *(max(round(side * shrink), 1) for side in pixels.shape[::-1]))
    levels = np.rint(pixels * 65535).astype("<u2")
    size = {
        "X-Width": str(levels.shape[1]),
        "X-Height": str(levels.shape[0]),
        "X-Pixel-Aspect": f"{aspect:g}",
    }
    return Response(levels.tobytes(), media_type="application/octet-stream", headers=size)


def outlines(mask: np.ndarray | None) -> list[list[tuple[float, float]]] | None:
    """The polygons round a mask's pieces and holes, through the middles of its outermost pixels."""
    if mask is None:
        return None
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return [(cv2.approxPolyDP(contour, 0.8, True)[:, 0] + 0.5).tolist() for contour in contours]


def heat_png(heat: np.ndarray) -> bytes:
    """One colour, as opaque as the map is hot."""
    picture = np.full((_HEAT_SIDE, _HEAT_SIDE, 4), (*HEAT[::-1], 0), np.uint8)
    picture[..., 3] = resize(heat, _HEAT_SIDE, _HEAT_SIDE)
    return cv2.imencode(".png", picture)[1].tobytes()


def thumbnail(path: Path, reading: Reading) -> bytes:
    """A small JPEG with the masks."""
    shown = reading.model_copy(
        update={"film": load(path, detail=_THUMBNAIL), "heat": None, "measurements": None}
    ).without_lesions()
    return cv2.imencode(".jpg", overlay(shown, _THUMBNAIL, caption=False)[..., ::-1])[1].tobytes()
