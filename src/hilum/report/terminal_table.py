"""A run in the terminal."""

import math

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hilum.reading import wording
from hilum.reading.priority import LEVELS
from hilum.reading.reading import Reading
from hilum.reading.run import Run
from hilum.reading.wording import plural

MAX_ROWS = 20
MAX_NOT_READ = 10

_GAP = 2  # between columns
_FILM_WIDTH, _FOUND_WIDTH = 12, 38  # what the names and the findings keep when there is little room
_NUMBERS = ("Extent", "CTR")
_PATTERN = "COVID-19 pattern"
_STYLES = {"urgent": "bold red", "abnormal": "yellow", "unsuitable": "cyan", "error": "magenta"}


def print_run(run: Run) -> None:
    """The most urgent films, those that were not read and why, the counts, and where the results are."""
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    if urgent := run.most_urgent(MAX_ROWS):
        table, footnotes = _table(run, urgent, console.width)
        console.print(table, soft_wrap=False)
        _print_rest(console, run.read - len(urgent), "less urgent")
        for footnote in footnotes:
            console.print(inert(footnote), style="dim")
        console.print()
    for status in ("unsuitable", "error"):
        readings = run.with_status(status, MAX_NOT_READ)
        for reading in readings:
            console.print(Text(status, _STYLES[status]), inert(f"{run.name_of(reading)}: {reading.reason}"))
        _print_rest(console, run.counts[status] - len(readings), f"with status {status}")
    for line in _totals(run):
        console.print(inert(line))
    console.print(inert(f"In {run.folder}: {', '.join(path.name for path in run.files)}"))
    for note in run.notes:
        console.print(inert(note), style="yellow")
    notice = "" if "not for patient care" in run.card.terms.lower() else f"{wording.RESEARCH_ONLY} "
    console.print(inert(f"{notice}Model {run.model}: {run.card.terms}"), style="dim")


def _totals(run: Run) -> list[str]:
    counts = (
        f"{run.priorities[each]:,} {wording.level_name(each)}" for each in LEVELS if run.priorities[each]
    )
    strays = f" Skipped {plural(run.strays, 'other file')}." if run.strays else ""
    lines = [f"{plural(len(run), 'film')}: {', '.join(counts)}.{strays}"]
    if run.findings and len(run) > 1:
        found = (f"{label} {count:,}" for label, count in run.suspected().items())
        lines.append(f"Suspected: {', '.join(found)}.")
    return [*lines, wording.looked_for(run.looked_for)] if run.priorities["routine"] else lines


def _table(run: Run, readings: list[Reading], width: int) -> tuple[Table, list[str]]:
    """The table and its footnotes. To fit the `width`, columns are left out from the last."""
    names, rows = [inert(run.name_of(each)) for each in readings], list(map(_cells, readings))
    columns = sorted(dict.fromkeys(column for row in rows for column in row), key=_place)
    widths = {each: _GAP + _widest([each, *(row.get(each, "") for row in rows)]) for each in columns}
    is_ranked = any(reading.priority for reading in readings)
    wanted = min(_widest([_found(each, width) for each in readings]), _FOUND_WIDTH) if is_ranked else 0
    room = width - is_ranked * (len("abnormal") + 2 * _GAP)
    film_width = _widest(["Film", *names])
    if film_width > room - wanted:  # the longest names take two lines, or more if they must
        film_width = max(min(math.ceil(film_width / 2), room - wanted), _FILM_WIDTH)
    left_out = list[str]()
    while columns and sum(widths[each] for each in columns) > room - film_width - wanted:
        left_out.insert(0, columns.pop())
    room -= film_width + sum(widths[each] for each in columns)

    table = Table(box=None, pad_edge=False)
    table.add_column("Film", overflow="fold", width=film_width)
    for column in ("Priority", "Suspected") * is_ranked:
        table.add_column(column, no_wrap=column == "Priority")
    for column in columns:
        table.add_column(inert(column), no_wrap=True, justify="right" if column in _NUMBERS else "left")
    for name, reading, row in zip(names, readings, rows, strict=True):
        priority = reading.priority or ""
        lead = [Text(priority, _STYLES.get(priority, "")), Text(_found(reading, room))] if is_ranked else []
        table.add_row(name, *lead, *(inert(row.get(column, "")) for column in columns))
    return table, _footnotes(readings, rows, columns, left_out)


def _found(reading: Reading, room: int) -> str:
    """As many findings as fit on one line, but every urgent one."""
    shown = wording.shown_findings(reading)
    if not shown:
        return wording.headline(reading).lower()
    phrases = [inert(wording.with_probability(reading, name)) for name in shown]
    least = max(sum(reading.priority_of(name) == "urgent" for name in shown), 1)
    texts = [
        ", ".join(phrases[:count]) + f", +{len(phrases) - count}" * (count < len(phrases))
        for count in range(len(phrases), least - 1, -1)
    ]
    return next((text for text in texts if cell_len(text) <= room), texts[-1])


def _cells(reading: Reading) -> dict[str, str]:
    cells, measured = {}, reading.measurements
    if reading.severity and reading.severity.extent:
        cells["Extent"] = f"{reading.severity.extent:g}/8"
    if measured and measured.ctr is not None:
        cells["CTR"] = f"{measured.ctr:.2f}{'*' if measured.ctr_magnified else ' '}"
    for head, name in wording.named_classes(reading).items():
        cells[_PATTERN if head == "grade" else wording.head_name(head)] = wording.class_name(name)
    return cells | wording.estimates(reading)


def _footnotes(
    readings: list[Reading], rows: list[dict[str, str]], columns: list[str], left_out: list[str]
) -> list[str]:
    notes = []
    shown = (each for reading in readings for each in wording.shown_findings(reading).values())
    if any(each.decision == "positive" and (each.probability or 1) < 0.5 for each in shown):
        notes.append("Each finding has its own threshold, which can be far below 50%.")
    if "CTR" in columns and any("*" in row.get("CTR", "") for row in rows):
        notes.append("* An AP view, which magnifies the heart and so the cardiothoracic ratio.")
    if _PATTERN in columns:
        notes.append("Other infections and oedema also give a COVID-19 pattern.")
    return [*notes, f"No room for: {', '.join(left_out)}"] if left_out else notes


def _place(column: str) -> int:
    return _NUMBERS.index(column) if column in _NUMBERS else len(_NUMBERS)


def _widest(texts: list[str]) -> int:
    return max(map(cell_len, texts))


def _print_rest(console: Console, rest: int, what: str) -> None:
    if rest:
        console.print(f"... and {rest:,} more, {what}", style="dim")


def inert(text: str) -> str:
    """A file's name may hold codes that a terminal would obey."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
