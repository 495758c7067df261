"""The stored readings as a ZIP archive that `hilum evaluate` and `hilum calibrate` take as it is."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from pydantic import ValidationError

from hilum.data import Row, write_manifest
from hilum.errors import HilumError
from hilum.film.find import HEAD, SUFFIXES, format_of
from hilum.film.save import mask_png
from hilum.reading.reading import READINGS, Reading
from hilum.service.review.export import LEFT_OUT, Exported
from hilum.service.review.identifiers import Pseudonyms
from hilum.service.review.labels import Labels
from hilum.service.reviewed import reviewers_labels
from hilum.service.store import NoSuchFilm, Store
from hilum.service.stored_film import StoredFilm
from hilum.vocabulary import OPACITY, mask_column

MANIFEST = "films.csv"


def export_readings(store: Store, films: Iterable[int], out: IO[bytes], *, identified: bool) -> Exported:
    """Write those of the films that were read. One whose files are lost is left out, and is named.

    The manifest names each film by its path in the store. If `identified`, the archive holds the films as
    they arrived, with their headers.
    """
    labels, rows, exported = reviewers_labels(store), {}, Exported()
    with TemporaryDirectory(dir=store.incoming) as folder, ZipFile(out, "w") as archive:
        readings, manifest = Path(folder) / READINGS, Path(folder) / MANIFEST
        with readings.open("w", encoding="utf-8") as lines:
            for film in films:
                try:
                    if reading := store.reading(film, arrays=False):
                        file = _add_film(archive, store, film) if identified else str(store.path(film))
                        row = _row(archive, store.get(film), file, labels.get(film))
                        print(_add_masks(archive, store, film, reading, file).to_json(), file=lines)
                        rows[film] = row
                except (NoSuchFilm, FileNotFoundError, ValidationError):
                    exported.left_out[f"Film {film}"] = "its files are damaged or gone"
        if not rows:
            raise HilumError("there is no reading to export")
        patients = Pseudonyms(store).of_films(rows)
        named = (
            replace(row.updated(patient=patients.get(film)), manifest=manifest) for film, row in rows.items()
        )
        write_manifest(manifest, named)
        for path in (readings, manifest):
            archive.write(path, path.name, ZIP_DEFLATED)
        if reasons := "".join(f"{film} is left out: {why}\n" for film, why in exported.left_out.items()):
            archive.writestr(LEFT_OUT, reasons)
    return exported


def _add_film(archive: ZipFile, store: Store, film: int) -> str:
    with store.path(film).open("rb") as file:
        kind = format_of(file.read(HEAD))
    name = f"films/{film}{SUFFIXES[kind][0] if kind else ''}"
    archive.write(store.path(film), name)
    return name


def _add_masks(archive: ZipFile, store: Store, film: int, reading: Reading, file: str) -> Reading:
    """The reading with the paths that it has in the archive."""
    masks = {}
    for name, stored in (reading.masks or {}).items():
        masks[name] = f"masks/{film}.{stored}"
        archive.write(store.folder(film) / stored, masks[name])
    return reading.model_copy(update={"source": file, "masks": masks or None})


def _row(archive: ZipFile, film: StoredFilm, file: str, labels: Labels | None) -> Row:
    """Only what a person has said is a label, so a mask that nobody checked is left out."""
    month = f"{film.taken or film.received:%Y-%m}"
    row = (labels.row if labels else Row.of(file)).updated(
        file=file, id=film.id, view=film.view, scanner=film.scanner, month=month
    )
    masks = {name: mask_png(mask.pixels()) for name, mask in labels.masks.items()} if labels else {}
    if row.mask_origin == "model":
        row = row.updated(opacity_mask=None, mask_origin=None)
    elif row.opacity_mask and OPACITY not in masks:
        masks[OPACITY] = row.opacity_mask.read_bytes()
    for name, png in masks.items():
        archive.writestr(path := f"labels/{film.id}.{name}.png", png)
        row = row.updated(**{mask_column(name): path})
    return row
