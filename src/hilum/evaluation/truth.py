"""One row of truth for each film, from a manifest that may have several."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from hilum.data import Manifest, Row
from hilum.data.columns import normalise
from hilum.errors import HilumError
from hilum.evaluation.pairing import film_key


def select_rows(manifest: Manifest, split: str | None, where: Mapping[str, str]) -> Manifest:
    """The rows of a split whose cells are as in `where`, in any spelling."""
    manifest.require(where)
    manifest = manifest.select(split)
    for column, value in where.items():
        with suppress(ValueError):  # then no row has it
            value = normalise(column.lower(), value)
        rows = [row for row in manifest if (row.label(column) or "").casefold() == value.casefold()]
        if not rows:
            raise HilumError(f"{manifest.path} has no row to score whose {column} is {value!r}")
        manifest = replace(manifest, rows=rows)
    return manifest


def rows_by_film(rows: Iterable[Row]) -> dict[str, list[Row]]:
    films = defaultdict(list)
    for row in rows:
        films[film_key(row.file)].append(row)
    return films


def joined(rows: list[Row]) -> Row:
    """A film's rows as one, with the first value that each column has."""
    if len(rows) == 1:
        return rows[0]
    columns = zip(*(row.values for row in rows), strict=True)
    return replace(rows[0], values=tuple(next(filter(None, cells), "") for cells in columns))


def require_agreement(films: Mapping[str, list[Row]], columns: Collection[str], remedy: str) -> None:
    """Refuse to choose among rows that give a film different truths."""
    for rows in films.values():
        for column in columns if len(rows) > 1 else ():
            if len({row.class_label(column) for row in rows} - {None}) > 1:
                lines = ", ".join(str(row.line) for row in rows)
                raise HilumError(
                    f"{rows[0].manifest}: rows {lines} give {rows[0].file} "
                    f"different values of {column}. {remedy}"
                )
