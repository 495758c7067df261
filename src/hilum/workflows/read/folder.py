"""A run's folder: what each format adds to it, and the names of each film's files."""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from hilum.data.inputs import InputFilm
from hilum.files import need_folder
from hilum.film import provenance
from hilum.film.names import output_names
from hilum.model.card import Card
from hilum.outputs import Outputs
from hilum.reading.reading import READINGS
from hilum.reading.wording import plural
from hilum.vocabulary import LUNGS, OPACITY

TABLES = {
    "html": "report.html",
    "csv": "readings.csv",
    "embedding": "embeddings.npy",
    "coco": "coco-results.json",
    "siim": "submission.csv",
}
"""The formats that are one file for all films."""

FORMATS = {"png": provenance.OVERLAYS, "dicom": provenance.DICOM} | TABLES
"""What each format adds to the folder."""


def table_names(formats: Collection[str]) -> list[str]:
    """The files that speak of all films, with the readings last."""
    return [*(name for each, name in TABLES.items() if each in formats), READINGS]


def claim_names(
    outputs: Outputs, films: Sequence[InputFilm], card: Card, formats: Collection[str]
) -> list[str]:
    """A name for each film under which its files replace nothing that they may not.

    What lies under those names is claimed, so that none of it is left to pass for this run's.
    """
    folders = {name.partition("/")[0] for name in _film_files("", card, formats)}
    for folder in folders:
        need_folder(outputs.folder / folder)
    is_new = not any((outputs.folder / folder).exists() for folder in folders)

    def present(name: str) -> Iterable[str]:
        files = () if is_new else _film_files(name, card, formats)
        return (each for each in files if os.path.lexists(outputs.folder / each))

    paths = (film.path for film in films)
    names = list(output_names(paths, lambda name: all(map(outputs.is_free, present(name)))))
    outputs.claim(each for name in names for each in present(name))
    return names


def keep_other_films(outputs: Outputs, films: Sequence[InputFilm], names: Sequence[str]) -> list[str]:
    """Spare the masks, overlays and DICOM results that runs on other films wrote, and return a note on them.

    A run that shares a film with the last one repeats it, so the films that it no longer reads keep nothing.
    """
    earlier = list(_sources(outputs.folder / READINGS))
    repeats = not {*earlier}.isdisjoint(film.source for film in films)
    replaced = {*names, *output_names(map(Path, earlier if repeats else ()))}
    owners = {file: provenance.name_in(file) for file in outputs.earlier() if "/" in file}
    kept = {file: name for file, name in owners.items() if name not in replaced}
    outputs.keep(kept)
    others = plural(len({*kept.values()}), "other film")
    return [f"Kept the pictures of {others} from earlier runs, which {READINGS} does not list."] * bool(kept)


def _sources(readings: Path) -> Iterator[str]:
    with suppress(OSError, ValueError, LookupError, TypeError), readings.open("rb") as lines:
        yield from (str(json.loads(line)["source"]) for line in lines)


def folder_notes(outputs: Outputs, written: Collection[Path]) -> list[str]:
    """After a run: what it removed, and what is left that would pass for its own."""
    out, recorded = outputs.folder, {name.partition("/")[0] for name in outputs.earlier()}
    others = [out / name for name in FORMATS.values() if name not in recorded and out / name not in written]
    others += sorted(filter(provenance.is_unfinished, out.iterdir()))
    left = [path.name for path in others if path.exists()]
    return [*outputs.notes, *[f"Not from this run, and left as found: {', '.join(left)}."] * bool(left)]


def _film_files(name: str, card: Card, formats: Collection[str]) -> Iterator[str]:
    for mask in {LUNGS, OPACITY, *card.heads.masks}:
        yield provenance.mask_path(name, mask)
    if "png" in formats:
        yield provenance.overlay_path(name)
    if "dicom" in formats:
        yield from (provenance.dicom_path(name, kind) for kind in provenance.DICOM_KINDS)
