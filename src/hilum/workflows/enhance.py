"""From paths to a folder of enhanced pictures: all that `hilum enhance` does, in one call."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hilum.data import write_table
from hilum.data.inputs import InputFilm, gather_inputs
from hilum.data.table import has_columns, read_table
from hilum.errors import HilumError
from hilum.film import FilmError, load, save_image
from hilum.film.enhance import ENHANCEMENTS
from hilum.film.names import output_names, printable
from hilum.outputs import Outputs, output_folder
from hilum.parallel import Progress, silent, threaded

_COLUMNS = ("source", "picture", "reason")


@dataclass(frozen=True)
class Enhanced:
    """A film's picture, by its name in the folder, or the reason that it has none.

    `path` is the film's whole path, since two manifests can give two films one `source`.
    """

    source: str
    picture: str | None = None
    reason: str | None = None
    path: str | None = None


def enhance_batch(
    paths: Iterable[str | Path],
    out: str | Path,
    method: str,
    *,
    split: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> tuple[list[Enhanced], int]:
    """Write `NAME.METHOD.png` for each film, and `METHOD.csv`, which lists them after earlier runs'.

    Returns this run's list, and the number of stray files that were skipped.
    """
    if method not in ENHANCEMENTS:
        raise HilumError(f"there is no method {method!r}. The methods are {', '.join(ENHANCEMENTS)}")
    named, out = [Path(path) for path in paths], Path(out).expanduser()
    inputs = gather_inputs(named, split=split)
    earlier = _earlier_pictures(inputs.films, named, out)
    films = [film for film in inputs.films if film.path not in earlier]
    listing, input_paths = f"{method}.csv", (path for path in inputs.paths() if Path(path) not in earlier)
    with output_folder(
        out, f"enhance {method}", [listing], inputs=input_paths, overwrite=overwrite
    ) as outputs:
        others, repeated = _earlier_rows(out / listing, films)
        outputs.keep(set(outputs.earlier()) - {each.picture for each in repeated} - {listing})
        taken = {str(each.picture).casefold() for each in others}

        def is_free(name: str) -> bool:
            picture = f"{name}.{method}.png"
            return picture.casefold() not in taken and not outputs.is_input(picture)

        pictures = [f"{name}.{method}.png" for name in output_names((film.path for film in films), is_free)]
        outputs.claim(pictures)
        results: list[Enhanced] = []
        progress("Enhancing", 0, len(films))
        for result in threaded(partial(_enhance, method, outputs), zip(films, pictures, strict=True)):
            results.append(result)
            progress("Enhancing", len(results), len(films))
        with outputs.writing(listing) as temporary:
            write_table(temporary, [*_COLUMNS, "path"], map(vars, [*others, *results]))
    return results, inputs.strays


def _enhance(method: str, outputs: Outputs, job: tuple[InputFilm, str]) -> Enhanced:
    film, picture = job
    try:
        pixels = load(film.path).pixels
    except FilmError as error:
        return Enhanced(printable(film.source), reason=str(error), path=_place(film))
    with outputs.writing(picture) as temporary:
        save_image(temporary, ENHANCEMENTS[method](pixels))
    return Enhanced(printable(film.source), picture, path=_place(film))


def _earlier_rows(listing: Path, films: list[InputFilm]) -> tuple[list[Enhanced], list[Enhanced]]:
    """The rows of earlier runs: those of other films, and those that this run replaces."""
    sources, places = {printable(film.source) for film in films}, set(map(_place, films))
    others: list[Enhanced] = []
    repeated: list[Enhanced] = []
    for each in _listed(listing):
        is_repeated = each.path in places if each.path else each.source in sources
        (repeated if is_repeated else others).append(each)
    return others, repeated


def _place(film: InputFilm) -> str:
    """A link is a film of its own, so only the folder is resolved."""
    return printable(film.path.parent.resolve() / film.path.name)


def _listed(listing: Path) -> list[Enhanced]:
    """An earlier run's list, less the pictures that are gone. An older hilum wrote no `path`."""
    if not (listing.is_file() and has_columns(listing, _COLUMNS)):
        return []
    table = read_table(listing, _COLUMNS)
    rows = (dict(zip(map(str.lower, table.columns), cells, strict=True)) for cells in table.rows)
    return [
        Enhanced(row["source"], row["picture"], row["reason"], row.get("path"))
        for row in rows
        if row["reason"] or (listing.parent / row["picture"]).is_file()
    ]


def _earlier_pictures(films: list[InputFilm], named: list[Path], out: Path) -> set[Path]:
    """Pictures of earlier runs that a search found in `out`, unless they are all that there is to enhance.

    Where `out` is itself among the inputs, a name is not enough: an earlier run must have listed the picture.
    """
    out, endings = out.resolve(), tuple(f".{method}.png" for method in ENHANCEMENTS)
    found = {
        film.path
        for film in films
        if film.row is None and film.path.name.endswith(endings) and film.path.parent.resolve() == out
    }.difference(named)
    if any(path.resolve().is_relative_to(out) for path in named):
        listed = {each.picture for method in ENHANCEMENTS for each in _listed(out / f"{method}.csv")}
        found = {path for path in found if path.name in listed}
    return found if len(found) < len(films) else set()
