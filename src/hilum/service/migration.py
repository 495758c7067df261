"""Filling the columns that schema 3 added, from each stored film's header and reading."""

import logging
import sqlite3
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from hilum.reading import Reading
from hilum.report.dicom.header import header_at
from hilum.service import arrival
from hilum.service.derived import stored_reading
from hilum.service.disk import FILM, film_folder
from hilum.service.patients import regroup
from hilum.service.stored_film import record_reading, unread_columns, update_film

_LOGGED_EVERY = 5000

log = logging.getLogger(__name__)


def fill_schema_3(connection: sqlite3.Connection, root: Path) -> None:
    """No file is changed. A film whose files are damaged or gone keeps what its row says."""
    films = [film for (film,) in connection.execute("SELECT id FROM films ORDER BY id")]
    for count, film in enumerate(films):
        if count % _LOGGED_EVERY == 0:
            log.info("Upgrading the store: %d of %d films are done", count, len(films))
        row = connection.execute("SELECT * FROM films WHERE id = ?", (film,)).fetchone()
        folder = film_folder(root, film)
        about = arrival.header_columns(header_at(folder / FILM), row["patient_id"])
        added = ("patient_key", "patient_lookup", "scanner", "taken")  # `taken` gains its offset
        update_film(connection, film, {name: about[name] or row[name] for name in added})
        if row["outcome"] in ("waiting", "skipped"):
            update_film(connection, film, unread_columns(row["reason"]))
        else:
            record_reading(connection, film, _reading(row, folder))
    for (lookup,) in connection.execute("SELECT DISTINCT patient_lookup FROM films").fetchall():
        regroup(connection, lookup)
    connection.execute("UPDATE films SET read_at = received WHERE read_at IS NOT NULL")


def _reading(row: sqlite3.Row, folder: Path) -> Reading:
    with suppress(OSError, ValidationError):
        return stored_reading(folder, arrays=False)
    fields = {"source": "", "severity": {"extent": row["extent"], "involved": row["involved"]}}
    if row["outcome"] in ("positive", "uncertain", "negative"):
        fields["pneumonia"] = {"probability": row["probability"], "decision": row["outcome"]}
    else:
        fields |= {"status": row["outcome"], "reason": row["reason"]}
    return Reading.model_validate(fields)
