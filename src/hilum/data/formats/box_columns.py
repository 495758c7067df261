"""Boxes in a table that has a row for each: which columns hold them, and what each box marks."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from hilum.data.box import Box
from hilum.data.box_types import UNTYPED, Marks, marks
from hilum.data.columns import (
    first_alike,
    is_unknown,
    is_yes,
)
from hilum.data.formats.labels import Labels
from hilum.data.formats.records import Record, records_of
from hilum.data.table import Problem, Table
from hilum.vocabulary import ABNORMAL

CORNERS = ("x0", "y0", "x1", "y1")
SIZED = ("x", "y", "width", "height")
_TYPE_COLUMNS = ("class", "class name", "label", "category", "finding label", "finding", "pathology")


def box_names(ours: Collection[str]) -> tuple[str, ...]:
    """The four columns that hold a box in each row, if there are such."""
    return next((names for names in (CORNERS, SIZED) if all(name in ours for name in names)), ())


def read_boxes(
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


def box_typing(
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
