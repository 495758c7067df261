"""Readings as HTML: a run's report, and one reading in a notebook."""

from bisect import insort
from collections.abc import Iterable
from html import escape
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from hilum.geometry import resize
from hilum.reading.inputs import Entry
from hilum.reading.reading import Reading
from hilum.reading.run import Run, outcome, urgency, without_faint_lesions
from hilum.report import trend, wording
from hilum.report.overlay import BOXES, LUNGS, OPACITY, overlay
from hilum.report.page import data_uri, render_page, write_page
from hilum.report.patients import find_trends

MAX_PICTURES = 200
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


def _picture(reading: Reading) -> Picture:
    plain = reading.model_copy(update=dict.fromkeys(("lungs", "opacity", "lesions", "heat")))
    marked, bare = (overlay(each, 640, caption=False) for each in (reading, plain))
    small = resize(marked, marked.shape[1] * 2 // 5, marked.shape[0] * 2 // 5)
    return Picture(*map(data_uri, (marked, bare, small)))


class Gallery:
    """The pictures of the most urgent films so far. Any thread may offer a film."""

    def __init__(self) -> None:
        self._kept: list[tuple[tuple[float, ...], str, Picture]] = []
        self._lock = Lock()

    def offer(self, number: int, reading: Reading) -> None:
        """Draw the run's film `number`, unless there are enough that come before it in the worklist."""
        rank = (*urgency(reading), number)
        with self._lock:
            wanted = len(self._kept) < MAX_PICTURES or rank < self._kept[-1][0]
        if wanted and reading.status == "ok":
            drawn = _picture(reading)
            with self._lock:
                insort(self._kept, (rank, reading.source, drawn))
                del self._kept[MAX_PICTURES:]

    def by_source(self) -> dict[str, Picture]:
        return {source: drawn for _, source, drawn in self._kept}


def write_report(path: Path, run: Run, gallery: Gallery, films: Iterable[Entry]) -> None:
    """`films` are the run's, in its order. They tell which readings share a patient."""
    listed = [without_faint_lesions(reading, run.card) for reading in run.most_urgent(MAX_ROWS)]
    write_page(
        path,
        "worklist.html",
        run=run,
        listed=listed,
        anchors={reading.source: number for number, reading in enumerate(listed, 1)},
        trends=find_trends(run, films),
        not_read=run.with_status("error", MAX_NOT_READ) + run.with_status("unsuitable", MAX_NOT_READ),
        pictures=gallery.by_source(),
        **_VOCABULARY,
    )


def notebook_html(reading: Reading) -> str:
    """A reading's page in a frame, which keeps its styles and the notebook's apart."""
    drawn = _picture(reading) if reading.film else None
    page = render_page("reading.html", reading=reading, picture=drawn, **_VOCABULARY)
    height = 720 if drawn else 420 if reading.status == "ok" else 240
    return f'<iframe sandbox srcdoc="{escape(page)}" style="width:100%;height:{height}px;border:0"></iframe>'
