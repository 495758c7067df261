"""The films that are there to be reviewed, each as a manifest's row with what is proposed for it."""

import hashlib
import json
import math
import sqlite3
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from hilum.annotation.rows import NOTE, PRIORITY
from hilum.data import Box, Row, read_manifest
from hilum.errors import HilumError
from hilum.evaluation.pairing import film_key
from hilum.film import FilmError, load_mask
from hilum.reading import Reading
from hilum.reading.overlay import turns_to_upright, was_mirrored
from hilum.service.review.marks import Mask
from hilum.service.review.order import ByUrgency, Listed, Order
from hilum.service.store import NoSuchFilm, Store


@dataclass(frozen=True)
class Case:
    """`film` is its id in the store, if it is there. `turns` anticlockwise show it upright."""

    key: str
    name: str
    row: Row
    film: int | None = None
    turns: int = 0
    mirrored: bool = False

    @property
    def note(self) -> str | None:
        """Why `hilum annotate` wants the film looked at."""
        return self.row.label(NOTE)

    def proposed_mask(self, width: int, height: int) -> Mask | None:
        try:
            return Mask.of(load_mask(path), width, height) if (path := self.row.opacity_mask) else None
        except FilmError as error:
            raise FilmError(f"the film's opacity mask cannot be used: {error}") from error


class Cases(Protocol):
    """`collection` is the name under which their reviews are kept."""

    collection: str

    def order(self, connection: sqlite3.Connection) -> Order:
        """The order of review, as the store's `connection` sees it."""

    def case(self, key: str) -> Case:
        """Raises `NoSuchFilm`."""


class WorklistCases:
    """The store's films, the most urgent first. If `blinded`, no reading is so much as opened."""

    collection = "worklist"

    def __init__(self, store: Store, blinded: bool = False) -> None:
        self.store, self.blinded = store, blinded

    def order(self, connection: sqlite3.Connection) -> Order:
        left_out = "('error', 'skipped')" if self.blinded else "('error', 'skipped', 'waiting')"
        return ByUrgency(connection, left_out)

    def case(self, key: str) -> Case:
        if not (key.isdecimal() and len(key) < 19):
            raise NoSuchFilm("there is no such film")
        entry = self.store.get(int(key))
        name = entry.name if entry.origin == "upload" else None
        row = Row.of(self.store.path(entry.id), patient=entry.patient, view=entry.view, name=name)
        reading = None if self.blinded else self.store.reading(entry.id, arrays=False)
        if reading:
            row = row.updated(**_proposals(reading, self.store.folder(entry.id)))
        title = entry.patient_name or entry.patient_id or name or f"Film {entry.id}"
        shown = (turns_to_upright(reading), was_mirrored(reading)) if reading else (0, False)
        return Case(str(entry.id), title.replace("^", " "), row, entry.id, *shown)


def _proposals(reading: Reading, folder: Path) -> dict[str, object]:
    cells: dict[str, object] = {}
    if reading.lesions is not None:
        cells["boxes"] = [Box(*lesion.box, lesion.type, "model", lesion.score) for lesion in reading.lesions]
    if opacity := (reading.masks or {}).get("opacity"):
        cells |= {"opacity_mask": folder / opacity, "mask_origin": "model"}
    return cells


class ManifestCases:
    """A manifest's rows, by `review_priority`. If `blinded`, each film comes once, with nothing but its path.

    A key comes from the film's path, so reviews outlast a change in the order or number of the rows.
    """

    def __init__(self, path: Path, blinded: bool = False) -> None:
        manifest = read_manifest(path.absolute())
        if not manifest.rows:
            raise HilumError(f"{path} lists no film to review")
        self.collection = str(path.resolve())
        self.rows: dict[str, Row] = {}
        seen: Counter[str] = Counter()
        for row in manifest:
            film = self.collection, film_key(row.file)
            if blinded:
                self.rows[digest(film)] = Row.of(row.path)
            else:
                kind = digest(film, row.label("rater"), row.mask_origin)
                seen[kind] += 1
                self.rows[digest(kind, seen[kind])] = row
        self._order = Listed(sorted(self.rows, key=lambda key: -_priority(self.rows[key])))

    def order(self, connection: sqlite3.Connection) -> Order:
        return self._order

    def case(self, key: str) -> Case:
        if key not in self.rows:
            raise NoSuchFilm("the manifest has no such film")
        return Case(key, self.rows[key].file, self.rows[key])


def _priority(row: Row) -> float:
    priority = row.number(PRIORITY)
    return -math.inf if priority is None else priority


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
