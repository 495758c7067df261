"""A user's own table, or a manifest, with its columns and values mapped to hilum's."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hilum.data.box import Box, parse_boxes
from hilum.data.box_types import UNTYPED, Marks, marks
from hilum.data.columns import (
    COLUMNS,
    HEADER_COLUMNS,
    LOOKALIKES,
    column_named,
    first_alike,
    is_unknown,
    is_yes,
    lookalike,
    meaning_of,
    names_file,
)
from hilum.data.formats.labels import Entry, Labels
from hilum.data.formats.records import Record, records_of
from hilum.data.manifest import are_findings
from hilum.data.paths import on_disk
from hilum.data.table import HeaderError, Problem, Table, has_columns, read_table
from hilum.errors import HilumError
from hilum.vocabulary import ABNORMAL, FINDINGS, PNEUMONIA

_CORNERS = ("x0", "y0", "x1", "y1")
_SIZED = ("x", "y", "width", "height")
_TYPE_COLUMNS = ("class", "class name", "label", "category", "finding label", "finding", "pathology")


class Mapped(NamedTuple):
    """`columns` gives the user's name for each of hilum's; `values` respells cells, by hilum's column."""

    columns: Mapping[str, str]
    values: Mapping[str, Mapping[str, str]]

    def theirs(self) -> dict[str, str]:
        return {ours.lower(): name.strip().lower() for ours, name in self.columns.items()}


def file_column(path: Path) -> str | None:
    """The column that names a table's films, if it has one of the usual names."""
    return next((name for name in ("file", *LOOKALIKES["file"]) if has_columns(path, [name])), None)


def read(source: Path | Table, mapping: Mapped) -> Labels:
    theirs = mapping.theirs()
    if isinstance(source, Table):
        table, names = source, [column.lower() for column in source.columns]
        theirs.setdefault("file", "file" if "file" in names else lookalike("file", names) or "file")
    else:
        theirs["file"] = theirs.get("file") or file_column(source) or "file"
        try:
            table = read_table(source, [theirs["file"]])
        except HeaderError as error:
            raise HilumError(f"{error}. Name the column of file names with `column=file=NAME`") from error
    labels = Labels("spreadsheet", table.path.parent, [table.path], [])
    named_as_ours = theirs["file"] == "file"
    theirs = _complete(theirs, table, labels.notes)
    table = _respell(table, theirs, mapping.values)
    box = box_names(theirs)
    if not box and {*_CORNERS, "x", "y"} & mapping.theirs().keys():
        raise HilumError(f"a box needs the columns {', '.join(_CORNERS)}, or {', '.join(_SIZED)}")
    if named_as_ours and not box:
        labels.format = "manifest"
    labels.states_findings = not box
    box_columns = [theirs.pop(name) for name in box]
    given_type = theirs.pop("type", "") if box else ""
    findings = _name_findings(theirs, table, labels.notes)
    spelling = {column.lower(): column for column in table.columns if column.lower() not in findings}
    own = theirs.keys() - {*COLUMNS, *HEADER_COLUMNS, *findings}
    unmapped = [spelling[ours] for ours, name in theirs.items() if ours == name and ours in own]
    if unmapped and labels.format != "manifest":
        labels.notes.append(f"columns kept as your own, unless `column` maps them: {', '.join(unmapped)}")
    boxes = {}
    if box:
        columns = {ours: theirs[ours] for ours in findings}
        of_pneumonia = not theirs.keys().isdisjoint((PNEUMONIA, "grade", "triage"))
        type_of = _typing(table, box_columns, given_type, columns, of_pneumonia)
        boxes = _boxes(table, box_columns, type_of, labels, sized=box == _SIZED)
    films: dict[object, Entry] = {}
    for record in records_of(table):
        row = _entry(record, theirs, spelling, findings, table.path.parent)
        labels.lesion_types.update(each.type for each in row.boxes or ())
        entry = films.setdefault((row.name, row.cells.get("rater") if box else record.line), row)
        if box:
            _join(entry, row, record, theirs, findings)
            if found := boxes.get(record.line):
                entry.mark(found)
            elif record.line in boxes:
                entry.incomplete = True
            elif entry.boxes is None and entry.pneumonia == "0":
                entry.lesion_free = True
    labels.entries = [*films.values()]
    return labels


def box_names(ours: Collection[str]) -> tuple[str, ...]:
    """The four columns that hold a box in each row, if there are such."""
    return next((names for names in (_CORNERS, _SIZED) if all(name in ours for name in names)), ())


def _boxes(
    table: Table, columns: list[str], type_of: Callable[[Record], str], labels: Labels, *, sized: bool
) -> dict[int, Box | None]:
    """The box of each row that has one, or None if it is broken.

    A few broken ones are left out. More, or a number that could be read in two ways, join the table's
    problems.
    """
    boxes: dict[int, Box | None] = {}
    broken: list[Problem] = []
    for row in records_of(replace(table, problems=[])):
        record = replace(row, problems=[])
        if box := record.box(columns, type_of(row) or UNTYPED, sized=sized):
            boxes[row.line] = None if record.problems else box
            broken += record.problems
    if 2 * len({problem.row for problem in broken}) > len(boxes) or any(
        "ambiguous" in each.reason for each in broken
    ):
        table.problems.extend(broken)
    labels.note_broken([*{problem.row: problem for problem in broken}.values()])
    return boxes


def _cells(table: Table, name: str) -> set[str]:
    index = [column.lower() for column in table.columns].index(name)
    return {row[index] for row in table.rows}


def _typing(
    table: Table, corners: Sequence[str], given: str, findings: Mapping[str, str], of_pneumonia: bool
) -> Callable[[Record], str]:
    """What tells a row's type of box: the `given` column, else one such as `class`, else its one finding.

    A column is taken unasked only if it shows that some boxes are not pneumonia's. In a table that is
    `of_pneumonia`, an unknown word may be the name of a germ, and shows nothing.
    """
    names = [column.lower() for column in table.columns]
    rows = [
        row
        for row in records_of(replace(table, problems=[]))
        if not all(is_unknown(row[at]) for at in corners)
    ]
    vague = {Marks.PNEUMONIA, Marks.UNNAMED, *[Marks.OTHER] * of_pneumonia}

    def tells(name: str) -> bool:
        cells = {row[name] for row in rows}
        return any(not is_unknown(cell) and "|" not in cell and marks(cell) not in vague for cell in cells)

    def present(row: Record) -> list[str]:
        return [finding for finding, name in findings.items() if finding != ABNORMAL and is_yes(row[name])]

    usual = filter(None, (first_alike([each], names) for each in _TYPE_COLUMNS))
    if column := given or next(filter(tells, usual), ""):
        return lambda row: "" if is_unknown(row[column]) else row[column]
    if not of_pneumonia and all(len(present(row)) == 1 for row in rows):
        return lambda row: "".join(present(row))
    return lambda row: ""


def _name_findings(theirs: dict[str, str], table: Table, notes: list[str]) -> set[str]:
    """Give hilum's names to the columns of built-in findings. A `mass` in kilograms stays the user's own."""
    findings = set()
    for ours, name in list(theirs.items()):
        finding = meaning_of(ours)
        if finding in FINDINGS and finding != PNEUMONIA and (finding == ours or finding not in theirs):
            mapped = ours != name
            if mapped or are_findings(_cells(table, name)):
                theirs[finding] = theirs.pop(ours)
                findings.add(finding)
                notes += [f"column {name!r} is taken as {finding}"] * (finding != ours)
            else:
                notes.append(
                    f"column {name!r} holds more than 0, 1 and empty cells, so it is not taken as a finding"
                )
    return findings


def _join(
    film: Entry, row: Entry, record: Record, theirs: Mapping[str, str], findings: Collection[str]
) -> None:
    """Add the cells of another box's row. hilum's labels must agree; the user's own are joined by `|`."""
    for column, cell in row.cells.items():
        known = film.cells[column]
        if not known:
            film.cells[column] = cell
        elif cell and cell != known:
            if column in findings:  # each row speaks of its own box
                film.cells[column] = "1"
                continue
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
            raise HilumError(f"{table.path} has no column {ours!r}; map one with `column={ours}=NAME`")
        index = [column.lower() for column in table.columns].index(name)
        folded = {given.lower(): meant for given, meant in spellings.items()}
        theirs[ours.lower()] = f"{name} (as {ours.lower()})"
        rows = [(*row, folded.get(row[index].lower(), row[index])) for row in table.rows]
        table = replace(table, columns=(*table.columns, theirs[ours.lower()]), rows=rows)
    return table


def _entry(
    record: Record,
    theirs: Mapping[str, str],
    spelling: Mapping[str, str],
    findings: Collection[str],
    home: Path,
) -> Entry:
    cells = {
        ours if ours in COLUMNS else spelling.get(ours, ours): record.label(
            name, PNEUMONIA if ours in findings else ours
        )
        for ours, name in theirs.items()
    }
    name, boxes, others = cells.pop("file"), cells.pop("boxes", ""), cells.pop("finding_boxes", "")
    masks = {
        column: on_disk(home, cell) for column, cell in cells.items() if cell and names_file(column, cell)
    }
    entry = Entry(name, {**cells, **masks}, [*parse_boxes(boxes)] if boxes else None)
    entry.finding_boxes, entry.lesion_free = [*parse_boxes(others or "[]")], entry.boxes == [] or None
    return entry
