"""A run's report: its worklist, its patients over time, and a card for each film."""

from collections.abc import Mapping
from pathlib import Path

from hilum.reading.page import CARD_VALUES, Picture
from hilum.reading.priority import LEVELS
from hilum.reading.run import Run
from hilum.report import trend
from hilum.report.page import write_page
from hilum.report.patients import Trends

MAX_ROWS = 5000
MAX_NOT_READ = 1000


def write_report(path: Path, run: Run, pictures: Mapping[str, Picture], trends: Trends) -> None:
    """`pictures` are those of the most urgent films, by source."""
    listed = [reading.without_faint_lesions() for reading in run.most_urgent(MAX_ROWS)]
    write_page(
        path,
        "worklist.html",
        run=run,
        levels=LEVELS,
        listed=listed,
        anchors={reading.source: number for number, reading in enumerate(listed, 1)},
        trends=trends,
        trend=trend,
        not_read=run.with_status("error", MAX_NOT_READ) + run.with_status("unsuitable", MAX_NOT_READ),
        pictures=pictures,
        **CARD_VALUES,
    )
