"""Readings as HTML: a run's report, and one reading in a notebook."""

from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import NamedTuple

from hilum.geometry import resize
from hilum.reading import wording
from hilum.reading.overlay import BOXES, LUNGS, OPACITY, overlay
from hilum.reading.priority import outcome
from hilum.reading.reading import Reading
from hilum.reading.run import Run
from hilum.report import trend
from hilum.report.page import data_uri, render_page, write_page
from hilum.report.patients import Trends

MAX_ROWS = 5000
MAX_NOT_READ = 1000

_VOCABULARY = {
    "words": wording,
    "trend": trend,
    "outcome": outcome,
    "tones": {"positive": "bad", "uncertain": "warn"},
    "colours": {"lungs": LUNGS, "opacity": OPACITY, "lesions": BOXES},
}


class Picture(NamedTuple):
    """A film with and without its findings, and as a thumbnail, as data URIs."""

    marked: str
    plain: str
    small: str


def draw_picture(reading: Reading) -> Picture:
    plain = reading.model_copy(update={"mask_arrays": {}, "heat": None}).without_lesions()
    marked, bare = (overlay(each, 640, caption=False) for each in (reading, plain))
    small = resize(marked, marked.shape[1] * 2 // 5, marked.shape[0] * 2 // 5)
    return Picture(*map(data_uri, (marked, bare, small)))


def write_report(path: Path, run: Run, pictures: Mapping[str, Picture], trends: Trends) -> None:
    """`pictures` are those of the most urgent films, by source."""
    listed = [reading.without_faint_lesions() for reading in run.most_urgent(MAX_ROWS)]
    write_page(
        path,
        "worklist.html",
        run=run,
        listed=listed,
        anchors={reading.source: number for number, reading in enumerate(listed, 1)},
        trends=trends,
        not_read=run.with_status("error", MAX_NOT_READ) + run.with_status("unsuitable", MAX_NOT_READ),
        pictures=pictures,
        **_VOCABULARY,
    )


def notebook_html(reading: Reading) -> str:
    """A reading's page in a frame, which keeps its styles and the notebook's apart."""
    drawn = draw_picture(reading) if reading.film else None
    page = render_page("reading.html", reading=reading, picture=drawn, **_VOCABULARY)
    height = 720 if drawn else 420 if reading.status == "ok" else 240
    return f'<iframe sandbox srcdoc="{escape(page)}" style="width:100%;height:{height}px;border:0"></iframe>'
