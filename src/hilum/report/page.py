"""Self-contained HTML pages. Each template extends `reading`'s `base.html`, which holds the stylesheet."""

from pathlib import Path

from hilum.files import replacing
from hilum.reading.page import data_uri, environment

__all__ = ["data_uri", "render_page", "write_page"]


def render_page(template: str, **values: object) -> str:
    """The page as text. Every value is escaped, and a name that the template lacks is an error."""
    return environment("hilum.report").get_template(template).render(values)


def write_page(path: Path, template: str, **values: object) -> None:
    """Render a page into `path`; a failure leaves the old file whole."""
    with replacing(path) as temporary:
        temporary.write_text(render_page(template, **values), encoding="utf-8", errors="backslashreplace")
