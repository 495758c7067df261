"""Rows that no longer say whose films they are."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from hilum.data.columns import COLUMNS
from hilum.data.row import Row

_OLDEST = 90  # HIPAA's Safe Harbor rule groups all ages above 89


def pseudonym(kind: str) -> str:
    """A name that is drawn at random, so that it cannot be worked back by trying ids."""
    return f"{kind}-{secrets.token_hex(8)}"


def pseudonymised(films: Iterable[Sequence[Row]]) -> list[list[Row]]:
    """Each film's rows with new names for patients and raters, and without free text or unknown columns."""
    patients: dict[str, str] = defaultdict(lambda: pseudonym("patient"))
    raters: dict[str, str] = defaultdict(lambda: pseudonym("rater"))

    def cleaned(row: Row) -> Row:
        rater, age = row.label("rater"), row.number("age")
        boxes = row.boxes and [box._replace(rater=box.rater and raters[box.rater]) for box in row.boxes]
        cells = {
            column: cell for column, cell in row.cells.items() if column in COLUMNS and column != "finding"
        }
        cells.setdefault("patient", "")
        changed = {
            "patient": row.patient and patients[row.patient.casefold()],
            "rater": rater and raters[rater],
            "age": age and min(age, _OLDEST),
            "boxes": boxes,
        }
        blank = replace(row, columns=(), values=(), positions={})
        return blank.updated(**{column: changed.get(column, cell) for column, cell in cells.items()})

    return [[cleaned(row) for row in rows] for rows in films]
