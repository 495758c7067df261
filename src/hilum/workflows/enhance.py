"""From paths to a folder of enhanced pictures: all that `hilum enhance` does, in one call."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from hilum.data import write_table
from hilum.data.inputs import Entry, gather_inputs
from hilum.data.table import has_columns, read_table
from hilum.errors import HilumError
from hilum.files import need_folder
from hilum.film import FilmError, load, save_image
from hilum.film.enhance import ENHANCEMENTS
from hilum.film.names import output_names, printable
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
    progress: Progress = silent,
) -> tuple[list[Enhanced], int]:
    """Write `NAME.METHOD.png` for each film, and `METHOD.csv`, which lists them after earlier runs'.

    Returns this run's list, and the number of stray files that were skipped.
    """
    if method not in ENHANCEMENTS:
        raise HilumError(f"there is no method {method!r}. The methods are {', '.join(ENHANCEMENTS)}")
    named, out = [Path(path) for path in paths], Path(out).expanduser()
    inputs = gather_inputs(named, split=split)
    listing = out / f"{method}.csv"
    if listing in inputs:
        raise HilumError(f"the results would replace the input {listing}; choose another --out")
    if listing.exists() and not _is_listing(listing):
        raise HilumError(f"{listing} is in the way, and is not from an earlier run; choose another --out")
    need_folder(out)
    earlier = _earlier_pictures(inputs.films, named, out)
    films = [film for film in inputs.films if film.path not in earlier]
    replaceable = {path.name for path in earlier}
    sources = {printable(film.source) for film in films}
    places = set(map(_place, films))
    others = [
        each
        for each in _listed(listing)
        if not (each.path in places if each.path else each.source in sources)
    ]
    taken = {str(each.picture).casefold() for each in others}

    def is_free(name: str) -> bool:
        picture = f"{name}.{method}.png"
        return picture.casefold() not in taken and (picture in replaceable or out / picture not in inputs)

    def enhance(job: tuple[Entry, str]) -> Enhanced:
        film, name = job
        try:
            pixels = load(film.path).pixels
        except FilmError as error:
            return Enhanced(printable(film.source), reason=str(error), path=_place(film))
        save_image(out / f"{name}.{method}.png", ENHANCEMENTS[method](pixels))
        return Enhanced(printable(film.source), f"{name}.{method}.png", path=_place(film))

    results: list[Enhanced] = []
    progress("Enhancing", 0, len(films))
    for result in threaded(
        enhance, zip(films, output_names((film.path for film in films), is_free), strict=True)
    ):
        results.append(result)
        progress("Enhancing", len(results), len(films))
    write_table(listing, [*_COLUMNS, "path"], map(vars, [*others, *results]))
    return results, inputs.strays


def _place(film: Entry) -> str:
    """A link is a film of its own, so only the folder is resolved."""
    return printable(film.path.parent.resolve() / film.path.name)


def _is_listing(path: Path) -> bool:
    return path.is_file() and has_columns(path, _COLUMNS)


def _listed(listing: Path) -> list[Enhanced]:
    """An earlier run's list, less the pictures that are gone. An older hilum wrote no `path`."""
    if not _is_listing(listing):
        return []
    table = read_table(listing, _COLUMNS)
    rows = (dict(zip(map(str.lower, table.columns), cells, strict=True)) for cells in table.rows)
    return [
        Enhanced(row["source"], row["picture"], row["reason"], row.get("path"))
        for row in rows
        if row["reason"] or (listing.parent / row["picture"]).is_file()
    ]


def _earlier_pictures(films: list[Entry], named: list[Path], out: Path) -> set[Path]:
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
