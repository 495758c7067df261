"""Keeping what identifies a patient out of an export."""

import hmac
import json
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from hilum.data import Row
from hilum.data.columns import COLUMNS, LOOKALIKES, names_file
from hilum.data.row import positions_of
from hilum.film.patient import PatientKey, holds_digest, possibly_same
from hilum.service.store import Store
from hilum.vocabulary import identifier

_IDENTIFYING = re.compile(
    r"^((patients?|pat|pt|subject|first|last|given|family|full|middle|maiden|sur|fore|vor|nach)_?)?names?$"
    r"|birth|geburt|naissance|nacimiento|address|phone|e_?mail|accession|post_?code|insurance"
    r"|(^|_)(dob|d_o_b|born|initials|nom|pr[eé]nom|nombre|apellidos?|zip|ssn|nhs|uid)(_|$)"
)
_IDS = {identifier(name).replace("_", "") for name in LOOKALIKES["patient"]}


class Pseudonyms:
    """Names for patients that are the same in every export of one store, and cannot be worked back."""

    def __init__(self, store: Store) -> None:
        self._store = store
        with store.connection() as connection:
            [self._secret] = connection.execute("SELECT secret FROM pseudonym_key").fetchone()

    def of(self, text: str) -> str:
        return f"patient-{hmac.new(self._secret, text.encode(), 'sha256').hexdigest()[:16]}"

    def of_films(self, films: Iterable[int]) -> dict[int, str]:
        """Stored films that may be one person's share a name, so that a split keeps them together."""
        query = "SELECT id, patient_key FROM films WHERE id IN (SELECT value FROM json_each(?))"
        with self._store.connection() as connection:
            rows = connection.execute(query, (json.dumps([*films]),)).fetchall()
        keys = [PatientKey(*json.loads(key or "[]")) for _, key in rows]
        names: dict[int, str] = {}
        for group in possibly_same(keys).groups:
            ids = sorted(filter(None, (keys[index].lookup for index in group)))
            if ids or len(group) > 1:
                name = self.of(ids[0] if ids else f"film {rows[group[0]]['id']}")
                names |= {rows[index]["id"]: name for index in group}
        return names

    def without_digests(self, row: Row) -> Row:
        """A manifest that was imported from DICOM files holds digests from which their ids can be found."""
        cells = {column: self.of(cell) for column, cell in row.cells.items() if _is_digest(column, cell)}
        return row.updated(**cells) if cells else row


def without_identifying_columns(row: Row) -> Row:
    """The column that serves as `patient` stays, since a split needs it."""
    places = _kept_places(row.columns)
    columns = tuple(row.columns[place] for place in places)
    values = tuple(row.values[place] for place in places)
    return replace(row, columns=columns, values=values, positions=positions_of(columns))


@cache
def _kept_places(columns: tuple[str, ...]) -> list[int]:
    def identifies(column: str) -> bool:
        name = identifier(column)
        return name not in COLUMNS and bool(_IDENTIFYING.search(name) or name.replace("_", "") in _IDS)

    patient = positions_of(columns).get("patient")
    return [place for place, column in enumerate(columns) if place == patient or not identifies(column)]


def _is_digest(column: str, cell: str) -> bool:
    return holds_digest(cell) and not names_file(column, cell)
