"""A reading as HTML: its card, for a report and a notebook, and what any self-contained page needs."""

import base64
from functools import cache
from html import escape
from pathlib import Path
from typing import NamedTuple

import cv2
import jinja2
import numpy as np

from hilum.geometry import resize
from hilum.reading import wording
from hilum.reading.colours import css_colour
from hilum.reading.overlay import labelled_lesions, legend, overlay
from hilum.reading.reading import Reading

CARD_VALUES = {
    "words": wording,
    "colour": css_colour,
    "labelled_lesions": labelled_lesions,
    "tones": {"urgent": "bad", "abnormal": "warn"},
}
"""What the template `film.html` needs."""


class Picture(NamedTuple):
    """A film with and without its findings, and as a thumbnail, as data URIs; and its `legend`."""

    marked: str
    plain: str
    small: str
    legend: dict[str, str]


def draw_picture(reading: Reading) -> Picture:
    plain = reading.model_copy(
        update={"mask_arrays": {}, "heat": None, "measurements": None, "explanation": None}
    )
    marked, bare = (overlay(each, 640, caption=False) for each in (reading, plain.without_lesions()))
    small = resize(marked, marked.shape[1] * 2 // 5, marked.shape[0] * 2 // 5)
    return Picture(data_uri(marked), data_uri(bare), data_uri(small), legend(reading))


def notebook_html(reading: Reading) -> str:
    """A reading's card in a frame, which keeps its styles and the notebook's apart."""
    shown = reading.without_faint_lesions()
    drawn = draw_picture(shown) if shown.film else None
    page = (
        environment()
        .get_template("reading.html")
        .render(CARD_VALUES, reading=shown, name=Path(shown.source).name, picture=drawn)
    )
    rows = 2 * len(wording.shown_findings(shown)) + min(len(labelled_lesions(shown)), 8)
    height = max(680 * bool(drawn), 480 + 28 * rows) if shown.status == "ok" else 680 if drawn else 240
    return f'<iframe sandbox srcdoc="{escape(page)}" style="width:100%;height:{height}px;border:0"></iframe>'


def data_uri(picture: np.ndarray | bytes, media_type: str = "image/jpeg") -> str:
    """A picture as the `src` of an `<img>`.

    An array is grey or RGB, uint8 or floats from 0 to 1, and becomes a JPEG or PNG. Bytes are taken to be
    of `media_type` already, such as `image/svg+xml`.
    """
    if isinstance(picture, np.ndarray):
        pixels = picture if picture.dtype == np.uint8 else cv2.convertScaleAbs(picture, alpha=255)
        if pixels.ndim == 3:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
        options = [cv2.IMWRITE_JPEG_QUALITY, 85] if media_type == "image/jpeg" else []
        picture = cv2.imencode(media_type.replace("image/", "."), pixels, options)[1].tobytes()
    return f"data:{media_type};base64,{base64.b64encode(picture).decode()}"


@cache
def environment(*packages: str) -> jinja2.Environment:
    """The templates of this package and of others. Every value is escaped, and a missing name is an error."""
    made = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*map(jinja2.PackageLoader, ("hilum.reading", *packages))]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.globals["research_only"] = wording.RESEARCH_ONLY
    return made
