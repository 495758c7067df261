"""Which of a manifest's rows may be one person's, by the rule of `hilum.film.patient`."""

import os
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from hilum.data.columns import UNKNOWN_PATIENT
from hilum.data.row import Row

if TYPE_CHECKING:
    from hilum.film.patient import PatientKey, Patients


def patient_key(row: Row, header: "PatientKey | None" = None) -> "PatientKey":
    """Whose film a row is, by its cells and its DICOM header. Pass the `header`'s key if it is at hand."""
    return (_header_keys([row])[0] if header is None else header).with_cells(*_cells(row))


def patients_of(rows: Sequence[Row]) -> "Patients":
    """The indices of the rows that may be one person's or that list one file, and notes on the doubts."""
    from hilum.film.groups import equal_pairs, linked_groups
    from hilum.film.patient import PatientKey, Patients, possibly_same

    with_cells = cache(PatientKey.with_cells)
    keys = [with_cells(header, *_cells(row)) for header, row in zip(_header_keys(rows), rows, strict=True)]
    groups, notes = possibly_same(keys)
    home = cache(lambda manifest: str(manifest.absolute().parent))
    # os.path is far quicker than pathlib.
    files = (os.path.join(home(row.manifest), row.file.replace("\\", "/")) for row in rows)  # noqa: PTH118
    if links := [*equal_pairs(enumerate(map(os.path.normpath, files)))]:
        links += [(group[0], index) for group in groups for index in group[1:]]
        groups = linked_groups(links, len(rows))
    if unnamed := sum(not key for key in keys):
        notes.append(f"rows without a patient, taken for different people: {unnamed:,}")
    if pooled := sum(key.cell == UNKNOWN_PATIENT for key in keys):
        notes.append(f"rows whose patient is {UNKNOWN_PATIENT!r}, taken for one person: {pooled:,}")
    return Patients(groups, notes)


def patients_across_splits(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """The rows of each patient who may be in several splits, by an id or a file's name; empty if none is.

    DICOM headers count as well as the `patient` column, and so does a file that is listed twice.
    """
    rows = list(rows)
    if len({row.split for row in rows} - {None}) < 2:
        return {}
    groups = ([rows[index] for index in group if rows[index].split] for group in patients_of(rows).groups)
    leaks = [group for group in groups if len({row.split for row in group}) > 1]
    named: dict[str, list[Row]] = {}
    for group in leaks:
        named.setdefault(group[0].patient or group[0].file, []).extend(group)
    return named


def with_joined_ids(rows: Sequence[Row]) -> tuple[list[Row], int]:
    """The rows with one id for all those under which one film is listed, and a count of such patients."""
    from hilum.film.groups import equal_pairs, linked_groups
    from hilum.film.patient import one_spelling

    named = [(index, row) for index, row in enumerate(rows) if row.patient not in (None, UNKNOWN_PATIENT)]
    links = [*equal_pairs((index, os.path.abspath(row.file)) for index, row in named)]  # noqa: PTH100
    if links:
        links += equal_pairs((index, (row.source, one_spelling(row.patient or ""))) for index, row in named)
    joined, count = list(rows), 0
    for group in linked_groups(links):
        ids = [*dict.fromkeys(one_spelling(rows[index].patient or "") for index in group)]
        if len(ids) > 1:
            # One source's id may be someone else's in another, so only a new id is safe there.
            patient = (
                rows[group[0]].patient if len({rows[index].source for index in group}) == 1 else "+".join(ids)
            )
            count += 1
            for index in group:
                joined[index] = rows[index].updated(patient=patient)
    return joined, count


def _header_keys(rows: Sequence[Row]) -> list["PatientKey"]:
    from hilum.data.header import PICTURES, HeaderSummary, summarise_header

    none = HeaderSummary({}).patient
    return [
        none if row.file.lower().endswith(PICTURES) else summarise_header(row.path).patient for row in rows
    ]


def _cells(row: Row) -> tuple[str | None, str | None, str | None]:
    return row.patient, row.source, row.label("sex")
