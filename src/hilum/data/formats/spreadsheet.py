"""A user's own table, or a manifest, with its columns and values mapped to hilum's."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from hilum.data.box import parse_boxes
from hilum.data.columns import COLUMNS, LOOKALIKES, PATH_COLUMNS, column_named, lookalike
from hilum.data.formats.labels import Entry, Labels
from hilum.data.formats.records import Record, records_of
from hilum.data.paths import on_disk
from hilum.data.table import HeaderError, Table, has_columns, read_table
from hilum.errors import HilumError

_CORNERS = ("x0", "y0", "x1", "y1")
_SIZED = ("x", "y", "width", "height")


def file_column(path: Path) -> str | None:
    """The column that names a table's films, if it has one of the usual names."""
    return next((name for name in ("file", *LOOKALIKES["file"]) if has_columns(path, [name])), None)


def read(path: Path, columns: Mapping[str, str], values: Mapping[str, Mapping[str, str]]) -> Labels:
    """`columns` gives the user's name for each of hilum's; `values` respells cells, by hilum's column."""
    theirs = {ours.lower(): name.strip().lower() for ours, name in columns.items()}
    theirs["file"] = theirs.get("file") or file_column(path) or "file"
    try:
        table = read_table(path, [theirs["file"]])
    except HeaderError as error:
        raise HilumError(f"{error}. Name the column of file names with --column file=NAME") from error
    labels = Labels("spreadsheet", path.parent, [path], [])
    named_as_ours = theirs["file"] == "file"
    theirs = _complete(theirs, table, labels.notes)
    table = _respell(table, theirs, values)
    box = next((names for names in (_CORNERS, _SIZED) if set(names) <= theirs.keys()), ())
    if not box and {*_CORNERS, "x", "y"} & {ours.lower() for ours in columns}:
        raise HilumError(f"a box needs the columns {', '.join(_CORNERS)}, or {', '.join(_SIZED)}")
    if named_as_ours and not box:
        labels.format = "manifest"
    box_columns = [theirs.pop(name) for name in box]
    type_column = theirs.pop("type", "") if box else ""
    spelling = {column.lower(): column for column in table.columns}
    unmapped = [spelling[ours] for ours, name in theirs.items() if ours == name and ours not in COLUMNS]
    if unmapped and labels.format != "manifest":
        labels.notes.append(f"columns kept as your own, unless --column maps them: {', '.join(unmapped)}")
    films: dict[object, Entry] = {}
    for record in records_of(table):
        own = _entry(record, theirs, spelling, path.parent)
        entry = films.setdefault((own.name, own.cells.get("rater")) if box else record.line, own)
        if box:
            _join(entry, own, record, theirs)
            if found := record.box(box_columns, record[type_column] or "opacity", sized=box == _SIZED):
                entry.mark(found)
            elif entry.boxes is None and entry.pneumonia == "0":
                entry.boxes = []
    labels.entries = [*films.values()]
    return labels


def _join(film: Entry, row: Entry, record: Record, theirs: Mapping[str, str]) -> None:
    """Add the cells of another box's row. hilum's labels must agree; the user's own are joined by `|`."""
    for column, cell in row.cells.items():
        known = film.cells[column]
        if not known:
            film.cells[column] = cell
        elif cell and cell != known:
            if column in COLUMNS and column != "finding":
                record.refuse(theirs[column], "differs from an earlier row of the same film")
            film.cells[column] = "|".join(dict.fromkeys([*str(known).split("|"), str(cell)]))


def _complete(theirs: dict[str, str], table: Table, notes: list[str]) -> dict[str, str]:
    """The user's column for each one of the manifest, in the table's order: none is dropped."""
    present = [column.lower() for column in table.columns]
    if missing := [name for name in theirs.values() if name not in present]:
        raise HilumError(f"{table.path} has no column {missing[0]!r}. It has: {', '.join(table.columns)}")
    for ours in LOOKALIKES:
        alike = lookalike(ours, (name for name in present if name not in theirs.values()))
        if alike and ours not in theirs and ours not in present:
            theirs = theirs | {ours: alike}
            notes.append(f"column {alike!r} is taken as {ours}")
    complete: dict[str, str] = {}
    for name in present:
        mapped = [ours for ours in theirs if theirs[ours] == name]
        complete |= dict.fromkeys(mapped or [f"given_{name}" if name in theirs else column_named(name)], name)
    return complete


def _respell(table: Table, theirs: dict[str, str], values: Mapping[str, Mapping[str, str]]) -> Table:
    """Add a respelled copy of each column that has `values`, and point `theirs` at it."""
    for ours, spellings in values.items():
        if (name := theirs.get(ours.lower())) is None:
            raise HilumError(f"{table.path} has no column {ours!r}; map one with --column {ours}=NAME")
        index = [column.lower() for column in table.columns].index(name)
        folded = {given.lower(): meant for given, meant in spellings.items()}
        theirs[ours.lower()] = f"{name} (as {ours.lower()})"
        rows = [(*row, folded.get(row[index].lower(), row[index])) for row in table.rows]
        table = replace(table, columns=(*table.columns, theirs[ours.lower()]), rows=rows)
    return table


def _entry(record: Record, theirs: Mapping[str, str], spelling: Mapping[str, str], home: Path) -> Entry:
    cells: dict[str, object] = {
        ours if ours in COLUMNS else spelling.get(ours, ours): record.label(name, ours)
        for ours, name in theirs.items()
    }
    for column in PATH_COLUMNS[1:]:
        if cells.get(column):
            cells[column] = on_disk(home, str(cells[column]))
    name, boxes = str(cells.pop("file")), str(cells.pop("boxes", ""))
    return Entry(name, cells, [*parse_boxes(boxes)] if boxes else None)
