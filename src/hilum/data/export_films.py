"""The films of an export: each with its boxes, where it lies or as a copy with its masks."""

import os
import shutil
from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path

from hilum.data.box import Box
from hilum.data.columns import names_file
from hilum.data.formats.picture import Picture
from hilum.data.manifest import write_manifest
from hilum.data.row import Row
from hilum.data.table import Problem, TableError
from hilum.film import FilmError, film_size, load, load_mask, save_image, save_mask
from hilum.film.patient import holds_digest
from hilum.parallel import Progress, threaded
from hilum.parallel.threads import Result
from hilum.vocabulary import PNEUMONIA, identifier

Rows = Sequence[Row]
"""The rows of one film: several if it has several raters or masks."""


def point_at_films(
    films: Sequence[Rows], findings: Sequence[str], home: Path, progress: Progress
) -> list[Picture]:
    way_to = cache(lambda folder: Path(os.path.relpath(folder.resolve(), home)))

    def point(film: Rows) -> Picture | Problem:
        path = film[0].path
        if holds_digest(name := (way_to(path.parent) / path.name).as_posix()):
            return Problem(
                film[0].line, "file", "its path holds the digest of a patient's id; `png` copies it"
            )
        try:
            return _picture(film, findings, film[0].file, name, path)
        except FilmError as error:
            return Problem(film[0].line, "file", f"{film[0].file}: {error}")

    return _all_of(map(point, films), films, progress)


def copy_films(
    films: Sequence[Rows],
    names: Sequence[str],
    findings: Sequence[str],
    folder: Path,
    anonymous: bool,
    progress: Progress,
) -> list[Picture]:
    """Copy films and masks into `folder`, with a manifest of them."""
    jobs = list(zip(names, films, strict=True))
    # Even the order of the films would tell who is who.
    jobs = sorted(jobs, key=lambda job: job[0]) if anonymous else jobs
    copies = _all_of(threaded(partial(_copy_film, folder, anonymous, findings), jobs), films, progress)
    write_manifest(folder / "films.csv", (row for _, rows in copies for row in rows))
    return [picture for picture, _ in copies]


def _copy_film(
    folder: Path, anonymous: bool, findings: Sequence[str], job: tuple[str, Rows]
) -> tuple[Picture, Rows] | Problem:
    """An `anonymous` film is always encoded anew, which leaves its metadata behind."""
    name, film = job
    path, copy, column = film[0].path, folder / name, "file"
    try:
        if anonymous or path.suffix != copy.suffix or not path.is_file():
            save_image(copy, load(path).pixels)
        else:
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        picture = _picture(film, findings, name if anonymous else film[0].file, name, copy)
        rows = []
        for number, row in enumerate(film, 1):
            cells = {"file": copy}
            for column, mask in row.masks.items():
                cells[column] = folder / "masks" / f"{copy.stem}.{number}.{identifier(column)}.png"
                save_mask(cells[column], load_mask(mask))
                if column == "depth_mask":  # checked like a mask, but its grey levels must stay
                    shutil.copyfile(mask, cells[column])
            rows.append(row.updated(**cells))
    except FilmError as error:
        return Problem(film[0].line, column, f"{film[0].label(column)}: {error}")
    return picture, rows


def _picture(film: Rows, findings: Sequence[str], key: str, name: str, path: Path) -> Picture:
    """A film with the boxes of all its rows, and the labels on which they agree."""
    boxes = {finding: boxes_of(film, finding) for finding in findings}
    attributes = {
        column: cell
        for column, cell in film[0].cells.items()
        if cell
        and column not in ("boxes", "finding_boxes")
        and not names_file(column, cell)
        and all(row.label(column) == cell for row in film[1:])
    }
    return Picture(
        key, name, film_size(path), path.stat().st_size, boxes.pop(PNEUMONIA, None), boxes, attributes
    )


def boxes_of(film: Rows, finding: str) -> tuple[Box, ...] | None:
    known = [(boxes, row.label("rater")) for row in film if (boxes := row.boxes_of(finding)) is not None]
    boxes = tuple(box._replace(rater=box.rater or rater) for some, rater in known for box in some)
    return None if not known else tuple(dict.fromkeys(boxes)) if len(film) > 1 else boxes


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
