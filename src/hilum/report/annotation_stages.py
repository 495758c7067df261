"""A picture of a film's annotation: the teacher's boxes, the most overlapped areas, the final labels."""

from collections.abc import Iterable

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hilum.annotation.lesion_types import CONSOLIDATION, GGO, INFILTRATION
from hilum.annotation.lung_field import SIZE
from hilum.annotation.teacher import Annotation
from hilum.film import preprocess
from hilum.geometry import resize
from hilum.reading.colours import HEAT, Colour, colour
from hilum.vocabulary import LUNGS, PNEUMONIA

_SIDE, _STRIP, _EM = 512, 44, 14
_TYPES = {GGO: (60, 220, 150), CONSOLIDATION: colour(PNEUMONIA), INFILTRATION: (200, 160, 255)}
_WHITE, _AREA, _COARSE, _LUNGS = (255, 255, 255), (255, 80, 80), (250, 225, 70), colour(LUNGS)


def stages(annotation: Annotation) -> np.ndarray:
    """The three stages side by side, on the upright film, as uint8 RGB."""
    evidence, labelling = annotation.evidence, annotation.labelling
    first, second, third = (_Panel(film) for film in [_upright(annotation)] * 3)

    types: dict[str, Colour] = {}
    for index in np.argsort(evidence.found.scores).tolist():
        kind, _ = evidence.found.type_of(index)
        rgb = types.setdefault(kind, _TYPES.get(kind, _LUNGS))
        first.box(evidence.found.boxes[index], rgb, 1, strength=0.25 + evidence.found.scores[index] / 2)
    for box in evidence.coarse:
        first.box(box, _COARSE)
        second.box(box, _COARSE)
    second.outline(evidence.field.lungs, _LUNGS)
    for area in labelling.areas:
        second.box(area, _AREA)
    if labelling.avoids_artefacts:
        third.outline(evidence.field.artefacts, HEAT)
    for box in evidence.coarse[labelling.missed]:
        third.box(box, _COARSE)
    for label in labelling.labels:
        third.box(label.box, _TYPES.get(label.type.name, _LUNGS), words=f"{label.score:.2f}")

    coarse = [("coarse box", _COARSE)] * bool(len(evidence.coarse))
    titled = [
        first.titled(f"1  The teacher's {len(evidence.found.scores)} boxes", [*types.items(), *coarse]),
        second.titled("2  The most overlapped areas", [("area", _AREA), ("lungs", _LUNGS), *coarse]),
        third.titled(
            f"3  Model-labelled; review priority {annotation.priority:.2f}",
            [*_TYPES.items(), *[("artefact", HEAT)] * labelling.avoids_artefacts],
        ),
    ]
    return np.hstack(titled)


def _upright(annotation: Annotation) -> Image.Image:
    """The upright film at its own aspect ratio, limited to between 1:2 and 2:1."""
    frame = annotation.screened.frame
    x0, y0, x1, y1 = frame.crop
    tallness = (x1 - x0) / (y1 - y0) if frame.turns % 2 else (y1 - y0) / (x1 - x0)
    square = preprocess(annotation.screened.pixels, frame, _SIDE)[0]
    grey = resize(square, _SIDE, round(_SIDE * min(max(tallness, 0.5), 2)))
    return Image.fromarray(cv2.convertScaleAbs(grey, alpha=255)).convert("RGB")


class _Panel:
    """A copy of the film, drawn on in the pixels of its `LungField`."""

    def __init__(self, film: Image.Image) -> None:
        self.image, self.font = film.copy(), ImageFont.load_default(_EM)
        self.draw = ImageDraw.Draw(self.image, "RGBA")

    def box(self, box: np.ndarray, rgb: Colour, line: int = 2, strength: float = 1, words: str = "") -> None:
        x0, y0, x1, y1 = box * np.tile(self.image.size, 2) / SIZE
        self.draw.rectangle((x0, y0, x1, y1), outline=(*rgb, round(255 * strength)), width=line)
        if words:
            self.draw.text((x0 + 5, y0 + 3), words, rgb, self.font, stroke_width=1, stroke_fill="black")

    def outline(self, mask: np.ndarray, rgb: Colour) -> None:
        inside = (cv2.resize(mask.astype(np.float32), self.image.size) > 0.5).view(np.uint8)
        edge = inside - cv2.erode(inside, np.ones((3, 3), np.uint8))
        self.image.paste(rgb, mask=Image.fromarray(edge * np.uint8(255)))

    def titled(self, title: str, key: Iterable[tuple[str, Colour]]) -> np.ndarray:
        canvas = Image.new("RGB", (self.image.width + 4, self.image.height + _STRIP))
        canvas.paste(self.image, (2, _STRIP))
        draw, x = ImageDraw.Draw(canvas), 8.0
        draw.text((x, 4), title, _WHITE, self.font)
        for word, rgb in key:
            draw.text((x, _STRIP / 2 + 1), word, rgb, self.font)
            x += draw.textlength(word, self.font) + _EM
        return np.array(canvas)
