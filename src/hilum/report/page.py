"""Self-contained HTML pages. A template in `templates/` extends `base.html`, which holds the stylesheet."""

import base64
from functools import cache
from pathlib import Path

import cv2
import jinja2
import numpy as np

from hilum.files import replacing
from hilum.report import RESEARCH_ONLY


def render_page(template: str, **values: object) -> str:
    """The page as text. Every value is escaped, and a name that the template lacks is an error."""
    return _environment().get_template(template).render(values)


def write_page(path: Path, template: str, **values: object) -> None:
    """Render a page into `path`; a failure leaves the old file whole."""
    with replacing(path) as draft:
        draft.write_text(render_page(template, **values), encoding="utf-8", errors="backslashreplace")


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
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hilum.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["research_only"] = RESEARCH_ONLY
    return environment
