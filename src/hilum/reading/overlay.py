"""A film with its findings drawn on it."""

from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hilum.errors import HilumError
from hilum.film import Film
from hilum.geometry import Frame, resize
from hilum.reading.orientation import UPRIGHT
from hilum.reading.reading import Lesion, Reading
from hilum.reading.wording import percent, verdict

# Blue, orange and yellow stay apart for colour-blind readers, and from any grey.
LUNGS, OPACITY, BOXES = (86, 180, 233), (255, 110, 40), (250, 225, 70)
HEAT = (230, 40, 200)
_TINT, _HEAT_TINT = 0.25, 0.55
_WHITE, _GREY = (255, 255, 255), (175, 182, 190)


def overlay(reading: Reading, size: int = 1024, *, caption: bool = True) -> np.ndarray:
    """The film as uint8 RGB, `size` pixels on its long side: lungs outlined, opacity tinted, lesions boxed.

    A film that was turned, inverted or mirrored to be read is shown so. `caption` adds a strip below, with
    the decision, a key and the research-only notice.
    """
    if (film := reading.film) is None:
        raise HilumError("this reading holds no film to draw on; read the film again with hilum.read")
    return np.array(_drawn(reading, film, size, caption))


def _drawn(reading: Reading, film: Film, size: int, caption: bool) -> Image.Image:
    whole, orientation = (0, 0, film.width, film.height), reading.orientation or UPRIGHT
    frame = Frame(film.width, film.height, whole, orientation.turns, orientation.mirrored)
    em, line = max(round(size / 44), 10), max(round(size / 500), 1)
    picture = Image.fromarray(frame.set_right(_paint(reading, film, size, line)))

    # A narrow film gets black margins, which leave room for the words.
    width, height = max(picture.width, (28 if caption else 12) * em), max(picture.height, 6 * em)
    origin = (width - picture.width) // 2, (height - picture.height) // 2
    canvas = Image.new("RGB", (width, height + (round(3.2 * em) if caption else 0)))
    canvas.paste(picture, origin)
    draw = ImageDraw.Draw(canvas)
    for number, lesion in reversed(list(enumerate(reading.lesions or (), 1))):  # the best lies on top
        box = frame.take_boxes(np.array([lesion.box]))[0] * np.tile(picture.size, 2) + np.tile(origin, 2)
        _draw_box(draw, box, lesion_label(number, lesion), width, em, line)
    if reading.status == "ok":
        _draw_sides(draw, width, em)
    if caption:
        _draw_caption(draw, reading, width, height, em)
    return canvas


def overlay_png(reading: Reading) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(overlay(reading), cv2.COLOR_RGB2BGR))[1].tobytes()


def turns_to_upright(reading: Reading) -> int:
    """The quarter turns, anticlockwise as for `np.rot90`, that set the stored film upright."""
    return (reading.orientation or UPRIGHT).turns


def was_mirrored(reading: Reading) -> bool:
    """Whether left and right change places, after those turns, to show the film the usual way round."""
    return (reading.orientation or UPRIGHT).mirrored


def lesion_label(number: int, lesion: Lesion) -> str:
    return f"{number}  {' '.join(lesion.type.split())} {lesion.score:.2f}"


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
    if reading.opacity is not None and reading.opacity.any():
        inside = _fit(reading.opacity, width, height)
        if reading.heat is None:  # two tints could not be told apart
            tint = np.c_[np.eye(3) * (1 - _TINT), np.multiply(OPACITY, _TINT)]
            cv2.copyTo(cv2.transform(picture, tint), inside, picture)
        _outline(picture, inside, OPACITY, 1)
    if reading.lungs is not None:
        _outline(picture, _fit(reading.lungs, width, height), LUNGS, line)
    return picture


def _fit(mask: np.ndarray, width: int, height: int) -> np.ndarray:
    scaled = cv2.resize(np.multiply(mask, 255, dtype=np.uint8), (width, height))
    return (scaled > 127).view(np.uint8)


def _outline(picture: np.ndarray, mask: np.ndarray, colour: tuple[int, int, int], line: int) -> None:
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_TC89_KCOS)
    cv2.drawContours(picture, contours, -1, colour, line, cv2.LINE_AA)


def _draw_box(draw: ImageDraw.ImageDraw, box: np.ndarray, label: str, width: int, em: int, line: int) -> None:
    x0, y0, x1, y1 = box
    draw.rectangle((x0, y0, x1, y1), outline=BOXES, width=line)
    length, tall = draw.textlength(label, _font(em)) + em / 2, 1.3 * em
    x, y = max(min(x0, width - length), 0), y0 - tall if y0 >= tall else y0
    draw.rectangle((x, y, x + length, y + tall), fill=BOXES)
    draw.text((x + em / 4, y + tall / 2), label, "black", _font(em), anchor="lm")


def _draw_sides(draw: ImageDraw.ImageDraw, width: int, em: int) -> None:
    for letter, x in (("R", 1.3 * em), ("L", width - 1.3 * em)):
        font = _font(2 * em)
        draw.text(
            (x, 1.3 * em), letter, _WHITE, font, anchor="mm", stroke_width=em // 10, stroke_fill="black"
        )


def _draw_caption(draw: ImageDraw.ImageDraw, reading: Reading, width: int, top: int, em: int) -> None:
    heading = verdict(reading).capitalize()
    if reading.pneumonia:
        heading += f" (probability of pneumonia {percent(reading.pneumonia.probability)})"
    if explained := reading.explanation:
        draw.text((width / 2, em), f"Map of {explained.subject}", HEAT, _font(em), anchor="mm")
    draw.text((em / 2, top + em), heading, _WHITE, _font(em), anchor="lm")
    small, y = _font(round(0.75 * em)), top + 2.3 * em
    draw.text((em / 2, y), "hilum: for research only, not for patient care", _GREY, small, anchor="lm")
    x = width - em / 2
    for word, colour in (("lesions", BOXES), ("opacity", OPACITY), ("lungs", LUNGS)):
        draw.text((x, y), word, colour, small, anchor="rm")
        x -= draw.textlength(word, small) + em


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
