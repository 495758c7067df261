"""Small pictures of the films that an audit names, as the `src` of an image; None for an unreadable film."""

from collections.abc import Callable

import cv2
import numpy as np

from hilum.evaluation.audit.boxes import StrayBox
from hilum.evaluation.audit.lungs import blanked_cells
from hilum.evaluation.audit.survey import Surveyed
from hilum.film import FilmError, load
from hilum.geometry import resize
from hilum.reading.colours import colour
from hilum.report.page import data_uri
from hilum.vocabulary import LUNGS

_SIDE = 256
_BOX = (250, 225, 70)
_BLANK = (70, 92, 116)


def plain_picture(film: Surveyed) -> str | None:
    return _picture(film, lambda picture: picture)


def blanked_picture(film: Surveyed) -> str | None:
    """The film as the check for shortcuts sees it."""

    def blank(picture: np.ndarray) -> np.ndarray:
        assert film.hull is not None
        cells = blanked_cells(film.hull).astype(np.uint8)
        picture[cv2.resize(cells, picture.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0] = _BLANK
        return picture

    return _picture(film, blank)


def box_picture(film: Surveyed, stray: StrayBox) -> str | None:
    """The box and the outline of the lungs, with a margin on which a box beyond the film shows."""

    def draw(picture: np.ndarray) -> np.ndarray:
        assert film.size is not None
        margin, size = _SIDE // 10, np.array(picture.shape[1::-1])
        picture = cv2.copyMakeBorder(
            picture, margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=_BLANK
        )
        if film.hull is not None:
            cv2.polylines(
                picture,
                [np.rint(film.hull * size + margin).astype(np.int32)],
                True,
                colour(LUNGS),
                1,
                cv2.LINE_AA,
            )
        corners = (np.reshape(stray.box, (2, 2)) / film.size * size + margin).clip(1, size + 2 * margin - 2)
        start, end = np.rint(corners).astype(int).tolist()
        return cv2.rectangle(picture, start, end, _BOX, 2)

    return _picture(film, draw)


def _picture(film: Surveyed, draw: Callable[[np.ndarray], np.ndarray]) -> str | None:
    try:
        pixels = load(film.row.path).pixels
    except FilmError:
        return None
    height, width = (max(round(side * _SIDE / max(pixels.shape)), 1) for side in pixels.shape)
    grey = cv2.convertScaleAbs(resize(pixels, width, height), alpha=255)
    return data_uri(draw(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)))
