"""A film on which a reader went wrong, with the truth beside what it found."""

import cv2
import numpy as np

from hilum.errors import HilumError
from hilum.evaluation.cases import NO_BOXES
from hilum.evaluation.overlap import open_mask
from hilum.evaluation.worst import Mistake
from hilum.film import load
from hilum.geometry import resize

TRUTH, FOUND = (86, 180, 233), (255, 110, 40)

_SIZE = 360
_MOST_BOXES = 4


def picture(mistake: Mistake) -> np.ndarray | None:
    """Outlines if the mistake is in a mask, and boxes if not. None if the film is not at hand."""
    case = mistake.case
    try:
        film = load(case.row.path)
    except HilumError:
        return None
    scale = _SIZE / max(film.width, film.height)
    size = max(round(film.width * scale), 1), max(round(film.height * scale), 1)
    canvas = cv2.cvtColor(resize(cv2.convertScaleAbs(film.pixels, alpha=255), *size), cv2.COLOR_GRAY2RGB)
    if mistake.mask:
        true, found = case.row.mask(mistake.mask), case.mask_files.get(mistake.mask)
        for path, colour in ((true, TRUTH), (found, FOUND)):
            if path and path.is_file():
                inside = (resize(open_mask(path).astype(np.float32), *size) > 0.5).astype(np.uint8)
                contours, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
                cv2.drawContours(canvas, contours, -1, colour, 2, cv2.LINE_AA)
        return canvas
    lesions = case.lesions.get(mistake.finding, NO_BOXES)
    shown = lesions.table[lesions.shown]
    best = shown[np.argsort(-shown[:, 4])][:_MOST_BOXES]
    for boxes, colour in ((case.true_boxes.get(mistake.finding, NO_BOXES).table, TRUTH), (best, FOUND)):
        for box in boxes:
            x0, y0, x1, y1 = (box[:4] * scale).clip(-1, _SIZE).round().astype(int).tolist()
            cv2.rectangle(canvas, (x0, y0), (x1, y1), colour, 2)
    return canvas
