"""A run in the terminal."""

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hilum.reading.priority import OUTCOMES, outcome
from hilum.reading.reading import Reading
from hilum.reading.run import Run
from hilum.reading.wording import VERDICTS, class_name, likeliest, percent, plural, verdict
from hilum.report import RESEARCH_ONLY

MAX_ROWS = 20
MAX_NOT_READ = 10

_FILM_WIDTH, _GAP = 12, 2  # the least for a film's name, and that between columns
_STYLES = {"positive": "bold red", "uncertain": "yellow", "unsuitable": "cyan", "error": "magenta"}


def print_run(run: Run) -> None:
    """The most urgent films, those that were not read and why, the counts, and where the results are."""
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    if urgent := run.most_urgent(MAX_ROWS):
        table, left_out = _table(urgent, console.width)
        console.print(table, soft_wrap=False)
        if left_out:
            console.print(inert(f"No room for: {', '.join(left_out)}"), style="dim")
        _print_rest(console, run.read - len(urgent), "less urgent")
        console.print()
    for status in ("unsuitable", "error"):
        readings = run.with_status(status, MAX_NOT_READ)
        for reading in readings:
            console.print(Text(status, _STYLES[status]), inert(f"{reading.source}: {reading.reason}"))
        _print_rest(console, run.counts[status] - len(readings), f"with status {status}")
    counts = ", ".join(f"{run.counts[each]:,} {VERDICTS[each]}" for each in OUTCOMES if run.counts[each])
    strays = f" Skipped {plural(run.strays, 'other file')}." if run.strays else ""
    console.print(f"{plural(len(run), 'film')}: {counts}.{strays}")
    console.print(inert(f"In {run.folder}: {', '.join(path.name for path in run.files)}"))
    for note in run.notes:
        console.print(note, style="yellow")
    notice = "" if "not for patient care" in run.card.terms.lower() else f"{RESEARCH_ONLY} "
    console.print(inert(f"{notice}Model {run.model}: {run.card.terms}"), style="dim")


def _table(readings: list[Reading], width: int) -> tuple[Table, list[str]]:
    """The table, and the class heads, from the last, that had to be left out for it to fit the `width`."""
    rows = list(map(_cells, readings))
    widths = {
        column: _GAP + max(cell_len(each) for each in (column, *(other.get(column, "") for other in rows)))
        for row in rows
        for column in row
    }
    room = width - _FILM_WIDTH - _GAP - max(len(verdict(reading)) for reading in readings)
    heads, left_out = [column for column in widths if column not in _NUMBERS], list[str]()
    while heads and sum(widths.values()) > room:
        left_out.insert(0, heads.pop())
        del widths[left_out[0]]
    columns = list(widths)
    table = Table(box=None, pad_edge=False)
    table.add_column("Film", overflow="fold", min_width=_FILM_WIDTH)
    table.add_column("Result", no_wrap=True)
    for column in columns:
        table.add_column(column, no_wrap=True, justify="right" if column in _NUMBERS else "left")
    for reading, row in zip(readings, rows, strict=True):
        result = Text(verdict(reading), _STYLES.get(outcome(reading), ""))
        table.add_row(inert(reading.source), result, *(row.get(column) for column in columns))
    return table, left_out


_NUMBERS = {"Prob.", "Extent"}


def _cells(reading: Reading) -> dict[str, str]:
    cells = {"Prob.": percent(reading.pneumonia.probability)} if reading.pneumonia else {}
    cells |= {class_name(head).capitalize(): class_name(name) for head, name in likeliest(reading).items()}
    if reading.severity and reading.severity.extent is not None:
        cells["Extent"] = f"{reading.severity.extent:g}/8"
    return cells


def _print_rest(console: Console, rest: int, what: str) -> None:
    if rest:
        console.print(f"... and {rest:,} more, {what}", style="dim")


def inert(text: str) -> str:
    """A file's name may hold codes that a terminal would obey."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
