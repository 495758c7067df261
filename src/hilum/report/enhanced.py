"""From paths to a folder of enhanced pictures: all that `hilum enhance` does, in one call."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from hilum.data import write_table
from hilum.errors import HilumError
from hilum.film import FilmError, load, save_image
from hilum.film.enhance import ENHANCEMENTS
from hilum.reading.inputs import Entry, gather_inputs
from hilum.reading.names import output_names, printable
from hilum.work import Progress, silent, threaded


@dataclass(frozen=True)
class Enhanced:
    """A film's picture, by its name in the folder, or the reason that it has none."""

    source: str
    picture: str | None = None
    reason: str | None = None


def enhance_batch(
    paths: Iterable[str | Path],
    out: str | Path,
    method: str,
    *,
    split: str | None = None,
    progress: Progress = silent,
) -> tuple[list[Enhanced], int]:
    """Write `NAME.METHOD.png` for each film, and `METHOD.csv`, which lists them.

    Returns that list, and the number of stray files that were skipped.
    """
    if method not in ENHANCEMENTS:
        raise HilumError(f"there is no method {method!r}. The methods are {', '.join(ENHANCEMENTS)}")
    named, out = [Path(path) for path in paths], Path(out).expanduser()
    inputs = gather_inputs(named, split=split)
    listing = out / f"{method}.csv"
    if listing in inputs:
        raise HilumError(f"the results would replace the input {listing}; choose another --out")
    if out.exists() and not out.is_dir():
        raise HilumError(f"{out} is a file, where the results need a folder; choose another --out")
    earlier = _earlier_pictures(inputs.films, named, out)
    films = [film for film in inputs.films if film.path not in earlier]
    replaceable = {path.name for path in earlier}

    def is_free(name: str) -> bool:
        picture = f"{name}.{method}.png"
        return picture in replaceable or out / picture not in inputs

    def enhance(job: tuple[Entry, str]) -> Enhanced:
        film, name = job
        try:
            pixels = load(film.path).pixels
        except FilmError as error:
            return Enhanced(printable(film.source), reason=str(error))
        save_image(out / f"{name}.{method}.png", ENHANCEMENTS[method](pixels))
        return Enhanced(printable(film.source), f"{name}.{method}.png")

    results: list[Enhanced] = []
    progress("Enhancing", 0, len(films))
    for result in threaded(
        enhance, zip(films, output_names((film.path for film in films), is_free), strict=True)
    ):
        results.append(result)
        progress("Enhancing", len(results), len(films))
    write_table(listing, ["source", "picture", "reason"], map(vars, results))
    return results, inputs.strays


def _earlier_pictures(films: list[Entry], named: list[Path], out: Path) -> set[Path]:
    """Pictures of earlier runs that were found only because `out` lies inside a folder that was searched."""
    out = out.resolve()
    if any(path.resolve().is_relative_to(out) for path in named):
        return set()
    endings = tuple(f".{method}.png" for method in ENHANCEMENTS)
    return {
        film.path
        for film in films
        if film.row is None and film.path.name.endswith(endings) and film.path.parent.resolve() == out
    }
