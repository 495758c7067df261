"""From a manifest to COCO, VIA or YOLO, with or without copies of the films."""

import json
import math
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from hilum.data.coco_ids import coco_ids
from hilum.data.columns import PATH_COLUMNS, parse_number, split_named
from hilum.data.formats import coco, via, yolo
from hilum.data.formats.picture import Picture
from hilum.data.header import header_cells, is_dicom
from hilum.data.manifest import read_manifest, write_manifest
from hilum.data.outcome import Outcome, spare_inputs
from hilum.data.pseudonyms import pseudonym, pseudonymised
from hilum.data.row import Row
from hilum.data.table import Problem, TableError, refuse_workbook, write_table
from hilum.errors import HilumError
from hilum.film import FilmError, film_size, load, load_mask, save_image, save_mask
from hilum.parallel import Progress, silent, threaded
from hilum.parallel.threads import Result

_DOCUMENTS = {"coco": coco.document, "via": via.document}
_COPIED = ("images", "labels", "masks", "films.csv", "data.yaml")
_WEB_PICTURES = (".png", ".jpg", ".jpeg")

Rows = Sequence[Row]
"""The rows of one film: several if it has several raters or masks."""


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    """The options of `hilum data export`, which docs/data.md describes."""

    format: str = "coco"
    split: str | None = None
    png: bool = False
    pseudonyms: bool = False
    key: Path | None = None
    unlabelled: bool = False

    def __post_init__(self) -> None:
        if self.format not in ("coco", "via", "yolo"):
            raise HilumError(f"--format is coco, via or yolo, not {self.format!r}")
        if self.key and not self.pseudonyms:
            raise HilumError("--key needs --pseudonyms")
        if self.key:
            refuse_workbook(self.key)

    @property
    def copies_films(self) -> bool:
        return self.png or self.pseudonyms or self.format == "yolo"


def export_manifest(
    path: str | Path, out: str | Path, options: ExportOptions | None = None, progress: Progress = silent
) -> Outcome:
    """Write a manifest's boxes into the folder `out`, or to `out` itself if that names a JSON file."""
    options = options or ExportOptions()
    manifest = read_manifest(path).select(options.split)
    target = _target(Path(out), manifest.path, options)
    films, notes = _choose_films(manifest.rows, options)
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".export-") as name:
        draft = Path(name)
        if options.copies_films:
            pictures = _copy_films(films, draft, options, progress)
        else:
            pictures = _point_at_films(films, target.parent.resolve(), progress)
        if options.format == "via":
            pictures.sort(key=_review_priority, reverse=True)
        if options.format == "yolo":
            yolo.write(draft, pictures)
        else:
            (draft / target.name).write_text(json.dumps(_DOCUMENTS[options.format](pictures)))
        for made in list(draft.iterdir()):
            made.replace(target.parent / made.name)
    boxes = sum(len(picture.boxes or ()) for picture in pictures)
    summary = f"wrote {target}, films: {len(pictures):,}, boxes: {boxes:,}"
    return Outcome([target], [*notes, *_cautions(films, options), summary])


def _review_priority(picture: Picture) -> float:
    try:
        return parse_number(picture.attributes.get("review_priority", ""), thousands_possible=False)
    except ValueError:
        return -math.inf


def _target(out: Path, manifest: Path, options: ExportOptions) -> Path:
    """The main file to write, once it is clear that the export harms nothing."""
    if options.format == "yolo" and out.suffix.lower() == ".json":
        raise HilumError("YOLO's labels are many files; give a folder as --out")
    name = "data.yaml" if options.format == "yolo" else f"{options.format}.json"
    target = out if out.suffix.lower() == ".json" else out / name
    spare_inputs(target, [manifest])
    if options.copies_films and (taken := [name for name in _COPIED if (target.parent / name).exists()]):
        raise HilumError(
            f"{target.parent / taken[0]} exists and is not overwritten; export into a new folder"
        )
    if options.key and (
        options.key.exists() or options.key.resolve().is_relative_to(target.parent.resolve())
    ):
        raise HilumError(f"--key {options.key} must be a new file outside the export, which is for sharing")
    return target


def _choose_films(rows: Rows, options: ExportOptions) -> tuple[list[Rows], list[str]]:
    """COCO and YOLO take a film without boxes as healthy, so those whose boxes are unknown stay out."""
    by_file: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_file[row.file].append(row)
    every = options.unlabelled or options.format == "via"
    films: list[Rows] = [
        film for film in by_file.values() if every or any(row.label("boxes") for row in film)
    ]
    if not films:
        raise HilumError("no film has known boxes; --unlabelled exports the others too")
    left_out = len(by_file) - len(films)
    return films, [
        f"films whose boxes are unknown, left out unless --unlabelled: {left_out:,}"
    ] if left_out else []


def _cautions(films: Sequence[Rows], options: ExportOptions) -> Iterable[str]:
    if options.pseudonyms:
        yield "names that are burned into the pixels are still there: look through the films"
    if options.format == "via" and not options.copies_films and any(is_dicom(film[0].path) for film in films):
        yield "VIA cannot show the DICOM films; --png converts them"
    boxes = (box for film in films for row in film for box in row.boxes or ())
    if options.format == "yolo" and any(box.origin == "model" for box in boxes):
        yield "YOLO's labels cannot say which boxes a model proposed; films.csv beside them does"
    if options.format == "yolo" and not any(film[0].split == "val" for film in films):
        yield "YOLO's trainers need a val split, and there is none; hilum data split makes one"


def _point_at_films(films: Sequence[Rows], home: Path, progress: Progress) -> list[Picture]:
    way_to = cache(lambda folder: Path(os.path.relpath(folder.resolve(), home)))

    def point(film: Rows) -> Picture | Problem:
        path = film[0].path
        try:
            return _picture(film, film[0].file, (way_to(path.parent) / path.name).as_posix(), path)
        except FilmError as error:
            return Problem(film[0].line, "file", f"{film[0].file}: {error}")

    return _all_of(map(point, films), films, progress)


def _copy_films(
    films: Sequence[Rows], draft: Path, options: ExportOptions, progress: Progress
) -> list[Picture]:
    """Copy films and masks into `draft`, with a manifest of them."""
    films = [list(map(_with_patient, film)) for film in films]
    names = _new_names(films, options)
    shared = pseudonymised(films) if options.pseudonyms else films
    jobs = list(zip(names, shared, strict=True))
    # Even the order of the films would tell who is who.
    jobs = sorted(jobs, key=lambda job: job[0]) if options.pseudonyms else jobs
    copies = _all_of(threaded(partial(_copy_film, draft, options.pseudonyms), jobs), films, progress)
    write_manifest(draft / "films.csv", (row for _, rows in copies for row in rows))
    if options.key:
        trios = zip(films, names, shared, strict=True)
        rows = ([old[0].file, old[0].patient, name, new[0].patient] for old, name, new in trios)
        write_table(options.key, ["file", "patient", "new_file", "new_patient"], rows)
    return [picture for picture, _ in copies]


def _with_patient(row: Row) -> Row:
    """A PNG has no header, so the row must name the patient, or a later split would part their films."""
    patient = None if row.patient else header_cells(row.path).get("patient")
    return row.updated(patient=patient) if patient else row


def _new_names(films: Sequence[Rows], options: ExportOptions) -> list[str]:
    """A film keeps its name unless another has it too; YOLO wants a folder for each split."""
    stems = Counter(film[0].path.stem.casefold() for film in films)
    names = []
    for row, *_ in films:
        stem, suffix = row.path.stem, row.path.suffix if row.path.suffix.lower() in _WEB_PICTURES else ".png"
        if options.pseudonyms:
            stem, suffix = pseudonym("film"), ".png"
        elif stems[stem.casefold()] > 1:
            stem = f"{stem}-{coco_ids(row.file)[0]:x}"
        split = f"{split_named(row.split or 'train') or 'other'}/" if options.format == "yolo" else ""
        names.append(f"images/{split}{stem}{suffix}")
    return names


def _copy_film(draft: Path, anonymous: bool, job: tuple[str, Rows]) -> tuple[Picture, Rows] | Problem:
    """An `anonymous` film is always encoded anew, which leaves its metadata behind."""
    name, film = job
    path, copy, column = film[0].path, draft / name, "file"
    try:
        if anonymous or path.suffix != copy.suffix or not path.is_file():
            save_image(copy, load(path).pixels)
        else:
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        picture = _picture(film, name if anonymous else film[0].file, name, copy)
        rows = []
        for number, row in enumerate(film, 1):
            cells = {"file": copy}
            for column in PATH_COLUMNS[1:]:
                if mask := row.path_in(column):
                    cells[column] = draft / "masks" / f"{copy.stem}.{number}.{column}.png"
                    save_mask(cells[column], load_mask(mask))
                    if column == "depth_mask":  # checked like a mask, but its grey levels must stay
                        shutil.copyfile(mask, cells[column])
            rows.append(row.updated(**cells))
    except FilmError as error:
        return Problem(film[0].line, column, f"{film[0].label(column)}: {error}")
    return picture, rows


def _picture(film: Rows, key: str, name: str, path: Path) -> Picture:
    """A film with the boxes of all its rows, and the labels on which they agree."""
    known = [(boxes, row.label("rater")) for row in film if (boxes := row.boxes) is not None]
    boxes = tuple(box._replace(rater=box.rater or rater) for some, rater in known for box in some)
    if len(film) > 1:
        boxes = tuple(dict.fromkeys(boxes))
    attributes = {
        column: cell
        for column, cell in film[0].cells.items()
        if cell
        and column not in (*PATH_COLUMNS, "boxes")
        and all(row.label(column) == cell for row in film[1:])
    }
    return Picture(key, name, film_size(path), path.stat().st_size, boxes if known else None, attributes)


def _all_of(results: Iterable[Result | Problem], films: Sequence[Rows], progress: Progress) -> list[Result]:
    """The result for each film, or an error that names all those that cannot be read."""
    good, problems = [], []
    for done, result in enumerate(results, 1):
        if isinstance(result, Problem):
            problems.append(result)
        else:
            good.append(result)
        progress("Exporting", done, len(films))
    if problems:
        raise TableError(films[0][0].manifest, problems)
    return good
