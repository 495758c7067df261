"""A film with its findings drawn on it."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw

from hilum.errors import HilumError
from hilum.film import Film
from hilum.geometry import Frame, resize
from hilum.reading import wording
from hilum.reading.caption import WHITE, caption_strip, font
from hilum.reading.colours import HEAT, Colour, colour
from hilum.reading.orientation import UPRIGHT
from hilum.reading.reading import Corners, Lesion, Reading
from hilum.vocabulary import HEART, LUNGS, anatomy_spec

_TINT, _HEAT_TINT = 0.25, 0.55


class LabelledLesion(NamedTuple):
    """`label` starts with the lesion's number, as in `2  pneumothorax 0.70`."""

    finding: str
    lesion: Lesion
    label: str


def overlay(reading: Reading, size: int = 1024, *, caption: bool = True) -> np.ndarray:
    """The film as uint8 RGB, `size` pixels on its long side: organs outlined, findings tinted and boxed.

    A film that was turned, inverted or mirrored to be read is shown so. `caption` adds a strip below, with
    the priority, what was found or looked for, a legend and the research-only notice.
    """
    if (film := reading.film) is None:
        raise HilumError("this reading holds no film to draw on; read the film again with hilum.read")
    whole, orientation = (0, 0, film.width, film.height), reading.orientation or UPRIGHT
    frame = Frame(film.width, film.height, whole, orientation.turns, orientation.mirrored)
    em, line = max(round(size / 44), 10), max(round(size / 500), 1)
    picture = Image.fromarray(frame.set_right(_paint(reading, film, size, line)))

    # A narrow film gets black margins, which leave room for the words.
    width, height = max(picture.width, (28 if caption else 12) * em), max(picture.height, 6 * em)
    origin = (width - picture.width) // 2, (height - picture.height) // 2
    strip = caption_strip(reading, legend(reading), width, em) if caption else Image.new("RGB", (width, 0))
    canvas = Image.new("RGB", (width, height + strip.height))
    canvas.paste(picture, origin)

    def on_canvas(box: Corners) -> np.ndarray:
        return frame.take_boxes(np.array([box]))[0] * np.tile(picture.size, 2) + np.tile(origin, 2)

    if reading.status == "ok":
        _Marks(ImageDraw.Draw(canvas), width, height, em, max(line, em // 7)).draw(reading, on_canvas)
    canvas.paste(strip, (0, height))
    return np.array(canvas)


def overlay_png(reading: Reading) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(overlay(reading), cv2.COLOR_RGB2BGR))[1].tobytes()


def labelled_lesions(reading: Reading) -> list[LabelledLesion]:
    """The lesions that people are shown, the gravest finding's first. Their numbers count from 1."""
    shown = [
        (name, lesion)
        for name in _drawn_findings(reading)
        for lesion in reading.findings[name].lesions or ()
        if not lesion.faint
    ]
    return [
        LabelledLesion(
            name, lesion, f"{number}  {wording.lesion_name(reading, name, lesion)} {lesion.score:.2f}"
        )
        for number, (name, lesion) in enumerate(shown, 1)
    ]


def legend(reading: Reading) -> dict[str, str]:
    """The words for each finding and organ that the overlay draws, by its name."""
    drawn = {each.finding for each in labelled_lesions(reading)} | {*_finding_masks(reading)}
    findings = {name: reading.spec(name).label for name in _drawn_findings(reading) if name in drawn}
    return findings | {name: anatomy_spec(name).label for name in _organ_masks(reading)}


def _drawn_findings(reading: Reading) -> list[str]:
    """Those that were found, and those that a model locates without giving them a probability."""
    return [
        *reading.found(),
        *(name for name, each in reading.findings.items() if each.probability is None and not each.decision),
    ]


def _finding_masks(reading: Reading) -> dict[str, np.ndarray]:
    masks = {name: reading.mask_arrays.get(reading.spec(name).mask) for name in _drawn_findings(reading)}
    return {name: mask for name, mask in masks.items() if mask is not None and mask.any()}


def _organ_masks(reading: Reading) -> dict[str, np.ndarray]:
    of_findings = {reading.spec(name).mask for name in reading.findings}
    return {
        name: mask for name, mask in reading.mask_arrays.items() if name not in of_findings and mask.any()
    }


def _paint(reading: Reading, film: Film, size: int, line: int) -> np.ndarray:
    """The film and its masks."""
    sides = np.multiply(film.pixels.shape, film.spacing or 1)
    height, width = (max(round(size * side / sides.max()), 1) for side in sides)
    grey = resize(cv2.convertScaleAbs(film.pixels, alpha=255), width, height)
    if (reading.orientation or UPRIGHT).inverted:
        grey = 255 - grey
    picture = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    if reading.heat is not None:
        share = resize(reading.heat, width, height)[..., None] * np.float32(_HEAT_TINT / 255)
        picture = (picture + (np.array(HEAT, np.float32) - picture) * share).astype(np.uint8)
    for name, mask in reversed(_finding_masks(reading).items()):  # the gravest lies on top
        inside = _fit(mask, width, height)
        if reading.heat is None:  # two tints could not be told apart
            tint = np.c_[np.eye(3) * (1 - _TINT), np.multiply(colour(name), _TINT)]
            cv2.copyTo(cv2.transform(picture, tint), inside, picture)
        _outline(picture, inside, colour(name), 1)
    for name, mask in _organ_masks(reading).items():
        _outline(picture, _fit(mask, width, height), colour(name), line)
    return picture


def _fit(mask: np.ndarray, width: int, height: int) -> np.ndarray:
    scaled = cv2.resize(np.multiply(mask, 255, dtype=np.uint8), (width, height))
    return (scaled > 127).view(np.uint8)


def _outline(picture: np.ndarray, mask: np.ndarray, rgb: Colour, line: int) -> None:
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_TC89_KCOS)
    cv2.drawContours(picture, contours, -1, rgb, line, cv2.LINE_AA)


class _Marks:
    """Boxes, lines and lettering on a picture of `width` by `height`. No label covers another."""

    def __init__(self, pen: ImageDraw.ImageDraw, width: int, height: int, em: int, line: int) -> None:
        self._pen, self._width, self._height, self._em, self._line = pen, width, height, em, line
        self._taken: list[Corners] = []

    def draw(self, reading: Reading, on_canvas: Callable[[Corners], np.ndarray]) -> None:
        measured, em = reading.measurements, self._em
        widths = [measured.chest_line, measured.heart_line] if measured and measured.ctr else []
        lines = [on_canvas(each) for each in widths if each]
        boxes = [
            (on_canvas(each.lesion.box), each.label, colour(each.finding))
            for each in labelled_lesions(reading)
        ]
        for ends, rgb in zip(lines, (colour(LUNGS), colour(HEART)), strict=False):
            self._ruler(ends, rgb)
        for box, _, rgb in reversed(boxes):  # the first lies on top
            self._pen.rectangle(tuple(box), outline=rgb, width=self._line)
        self._letter("R", 1.3 * em)
        self._letter("L", self._width - 1.3 * em)
        if reading.explanation:
            self._label(
                f"Map of {reading.explanation.subject}", HEAT, self._width / 2, 1.6 * em, centred=True
            )
        for box, label, rgb in boxes:
            self._label(label, rgb, box[0], box[1])
        if measured and len(lines) == 2:
            x0, y, x1, _ = lines[1]
            text = f"CTR {measured.ctr:.2f}{' (AP)' * measured.ctr_magnified}"
            self._label(text, colour(HEART), (x0 + x1) / 2, y, centred=True)

    def _ruler(self, ends: np.ndarray, rgb: Colour) -> None:
        x0, y, x1, _ = ends
        tick = self._em / 3
        for segment in ((x0, y, x1, y), (x0, y - tick, x0, y + tick), (x1, y - tick, x1, y + tick)):
            self._pen.line(segment, rgb, self._line)

    def _letter(self, letter: str, x: float) -> None:
        em = self._em
        self._pen.text(
            (x, 1.3 * em),
            letter,
            WHITE,
            font(2 * em),
            anchor="mm",
            stroke_width=em // 10,
            stroke_fill="black",
        )
        self._taken.append((x - em, 0, x + em, 2.3 * em))

    def _label(self, text: str, rgb: Colour, x: float, y: float, centred: bool = False) -> None:
        """Just above the point, or else in the nearest free row below it."""
        size = round(0.85 * self._em)
        length, tall = self._pen.textlength(text, font(size)) + size / 2, 1.3 * size
        x = max(min(x - centred * length / 2, self._width - length), 0)
        tops = np.clip(y + tall * np.r_[-1:8, -2:-8:-1], 0, self._height - tall).tolist()
        places = [(x, top, x + length, top + tall) for top in tops]
        self._taken.append(place := next(filter(self._is_free, places), places[0]))
        self._pen.rectangle(place, fill=rgb)
        self._pen.text((x + size / 4, place[1] + tall / 2), text, "black", font(size), anchor="lm")

    def _is_free(self, place: Corners) -> bool:
        x0, y0, x1, y1 = place
        return not any(
            x0 < right and left < x1 and y0 + 1 < bottom and top + 1 < y1
            for left, top, right, bottom in self._taken
        )
