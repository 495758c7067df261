"""A user's own table, or a manifest, with its columns and values mapped to hilum's."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hilum.data.box import parse_boxes
from hilum.data.columns import (
    COLUMNS,
    HEADER_COLUMNS,
    LOOKALIKES,
    column_named,
    lookalike,
    meaning_of,
    names_file,
)
from hilum.data.formats.box_columns import CORNERS, SIZED, box_names, box_typing, read_boxes
from hilum.data.formats.labels import LabelledFilm, Labels
from hilum.data.formats.records import Record, records_of
from hilum.data.manifest import are_findings
from hilum.data.paths import on_disk
from hilum.data.table import HeaderError, Table, has_columns, read_table
from hilum.errors import HilumError
from hilum.vocabulary import FINDINGS, PNEUMONIA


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
    if not box and {*CORNERS, "x", "y"} & mapping.theirs().keys():
        raise HilumError(f"a box needs the columns {', '.join(CORNERS)}, or {', '.join(SIZED)}")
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
        type_of = box_typing(table, box_columns, given_type, columns, of_pneumonia)
        boxes = read_boxes(table, box_columns, type_of, labels, sized=box == SIZED)
    films: dict[object, LabelledFilm] = {}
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


def _cells(table: Table, name: str) -> set[str]:
    index = [column.lower() for column in table.columns].index(name)
    return {row[index] for row in table.rows}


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
                odd = min(cell for cell in _cells(table, name) if not are_findings([cell]))[:40]
                notes.append(
                    f"column {name!r} holds more than 0, 1 and empty cells, such as {odd!r}, so it is not "
                    "taken as a finding; `value` can say what such cells mean"
                )
    return findings


def _join(
    film: LabelledFilm,
    row: LabelledFilm,
    record: Record,
    theirs: Mapping[str, str],
    findings: Collection[str],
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
) -> LabelledFilm:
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
    entry = LabelledFilm(name, {**cells, **masks}, [*parse_boxes(boxes)] if boxes else None)
    entry.finding_boxes, entry.lesion_free = [*parse_boxes(others or "[]")], entry.boxes == [] or None
    return entry
