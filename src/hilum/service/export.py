"""The stored readings as a ZIP archive that `hilum evaluate` and `hilum calibrate` take as it is."""

from collections.abc import Iterable
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from hilum.data import Row
from hilum.film.save import mask_png
from hilum.reading.reading import READINGS, Reading
from hilum.service.archive import Exported, open_archive
from hilum.service.review.labels import Labels
from hilum.service.review.pseudonyms import pseudonyms
from hilum.service.reviewed import reviewers_labels
from hilum.service.store import Store
from hilum.service.stored_film import StoredFilm
from hilum.vocabulary import OPACITY, mask_column

MANIFEST = "films.csv"


def export_readings(store: Store, films: Iterable[int], out: IO[bytes], *, identified: bool) -> Exported:
    """Write those of the films that were read. One whose files are lost is left out, and is named.

    The manifest names each film by its path in the store. If `identified`, the archive holds the films as
    they arrived, with their headers.
    """
    labels, rows = reviewers_labels(store), {}
    with open_archive(store, out) as archive:
        with (archive.folder / READINGS).open("w", encoding="utf-8") as lines:
            for film in films:
                with archive.adding(film):
                    if reading := store.reading(film, arrays=False):
                        file = archive.add_original(film) if identified else str(store.path(film))
                        row = _row(archive.zip_file, store.get(film), file, labels.get(film))
                        print(_add_masks(archive.zip_file, store, film, reading, file).to_json(), file=lines)
                        rows[film] = row
        archive.zip_file.write(archive.folder / READINGS, READINGS, ZIP_DEFLATED)
        patients = pseudonyms(store, rows)
        return archive.finish(
            MANIFEST, (row.updated(patient=patients.get(film)) for film, row in rows.items())
        )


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
