"""A picture of a film's annotation: the teacher's boxes, the most overlapped areas, the final labels."""

from collections.abc import Iterable

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hilum.annotation.field import SIZE
from hilum.annotation.naming import CONSOLIDATION, GGO, INFILTRATION
from hilum.annotation.teacher import Annotation
from hilum.film import preprocess
from hilum.geometry import resize
from hilum.reading.overlay import BOXES, HEAT, LUNGS, OPACITY

_SIDE, _STRIP, _EM = 512, 44, 14
_TYPES = {GGO: (60, 220, 150), CONSOLIDATION: OPACITY, INFILTRATION: (200, 160, 255)}
_WHITE, _AREA = (255, 255, 255), (255, 80, 80)

Colour = tuple[int, int, int]


def stages(annotation: Annotation) -> np.ndarray:
    """The three stages side by side, on the upright film, as uint8 RGB."""
    evidence, labelling = annotation.evidence, annotation.labelling
    first, second, third = (_Panel(film) for film in [_upright(annotation)] * 3)

    types: dict[str, Colour] = {}
    for index in np.argsort(evidence.found.scores).tolist():
        kind, _ = evidence.found.type_of(index)
        colour = types.setdefault(kind, _TYPES.get(kind, LUNGS))
        first.box(evidence.found.boxes[index], colour, 1, strength=0.25 + evidence.found.scores[index] / 2)
    for box in evidence.coarse:
        first.box(box, BOXES)
        second.box(box, BOXES)
    second.outline(evidence.field.lungs, LUNGS)
    for area in labelling.areas:
        second.box(area, _AREA)
    third.outline(evidence.field.artefacts, HEAT)
    for box in evidence.coarse[labelling.missed]:
        third.box(box, BOXES)
    for label in labelling.labels:
        third.box(label.box, _TYPES.get(label.name.type, LUNGS), words=f"{label.score:.2f}")

    coarse = [("heuristic box", BOXES)] * bool(len(evidence.coarse))
    titled = [
        first.titled(f"1  The teacher's {len(evidence.found.scores)} boxes", [*types.items(), *coarse]),
        second.titled("2  The most overlapped areas", [("area", _AREA), ("lungs", LUNGS), *coarse]),
        third.titled(
            f"3  Model-labelled; review priority {annotation.priority:.2f}",
            [*_TYPES.items(), ("artefact", HEAT)],
        ),
    ]
    return np.hstack(titled)


def _upright(annotation: Annotation) -> Image.Image:
    """The frame in its own proportions, as far as they leave room for the words."""
    frame = annotation.screened.frame
    x0, y0, x1, y1 = frame.crop
    tallness = (x1 - x0) / (y1 - y0) if frame.turns % 2 else (y1 - y0) / (x1 - x0)
    square = preprocess(annotation.screened.pixels, frame, _SIDE)[0]
    grey = resize(square, _SIDE, round(_SIDE * min(max(tallness, 0.5), 2)))
    return Image.fromarray(cv2.convertScaleAbs(grey, alpha=255)).convert("RGB")


class _Panel:
    """A copy of the film, drawn on in the pixels of its `Field`."""

    def __init__(self, film: Image.Image) -> None:
        self.image, self.font = film.copy(), ImageFont.load_default(_EM)
        self.draw = ImageDraw.Draw(self.image, "RGBA")

    def box(
        self, box: np.ndarray, colour: Colour, line: int = 2, strength: float = 1, words: str = ""
    ) -> None:
        x0, y0, x1, y1 = box * np.tile(self.image.size, 2) / SIZE
        self.draw.rectangle((x0, y0, x1, y1), outline=(*colour, round(255 * strength)), width=line)
        if words:
            self.draw.text((x0 + 5, y0 + 3), words, colour, self.font, stroke_width=1, stroke_fill="black")

    def outline(self, mask: np.ndarray, colour: Colour) -> None:
        inside = (cv2.resize(mask.astype(np.float32), self.image.size) > 0.5).view(np.uint8)
        edge = inside - cv2.erode(inside, np.ones((3, 3), np.uint8))
        self.image.paste(colour, mask=Image.fromarray(edge * np.uint8(255)))

    def titled(self, title: str, key: Iterable[tuple[str, Colour]]) -> np.ndarray:
        canvas = Image.new("RGB", (self.image.width + 4, self.image.height + _STRIP))
        canvas.paste(self.image, (2, _STRIP))
        draw, x = ImageDraw.Draw(canvas), 8.0
        draw.text((x, 4), title, _WHITE, self.font)
        for word, colour in key:
            draw.text((x, _STRIP / 2 + 1), word, colour, self.font)
            x += draw.textlength(word, self.font) + _EM
        return np.array(canvas)
