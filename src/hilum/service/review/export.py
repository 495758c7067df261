"""Reviews and reader studies as a ZIP archive: a manifest, its new masks, and any films of the store."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple
from zipfile import ZipFile

from hilum.data import Row, write_manifest
from hilum.data.columns import PATH_COLUMNS
from hilum.errors import HilumError
from hilum.film.find import HEAD, format_of
from hilum.film.save import mask_png
from hilum.service.review.cases import Case, Cases, ManifestCases, digest
from hilum.service.review.labels import rated, reviewed
from hilum.service.review.ledger import Ledger, finished_ratings
from hilum.service.review.marks import Mask
from hilum.service.store import Store

_SUFFIXES = {"DICOM": ".dcm", "PNG": ".png", "JPEG": ".jpg", "TIFF": ".tif"}


class _Line(NamedTuple):
    case: Case
    row: Row
    mask: Mask | None


def export_review(ledger: Ledger, out: IO[bytes], *, only_done: bool = False) -> None:
    """Write `reviewed.csv`: every row of a manifest, or the worklist's films that someone has begun."""
    cases, standings = ledger.cases, ledger.standings()
    whole = isinstance(cases, ManifestCases)
    keys = cases.rows if isinstance(cases, ManifestCases) else sorted(standings, key=int)

    def lines() -> Iterator[_Line]:
        for key in keys:
            if key in standings and (standings[key].done or not only_done) and (review := ledger.review(key)):
                case = cases.case(key)
                yield _Line(case, *reviewed(case, review))
            elif whole and not only_done:
                case = cases.case(key)
                yield _Line(case, case.row, None)

    _write(ledger.store, lines(), "reviewed.csv", out)


def export_study(store: Store, cases: Cases, out: IO[bytes]) -> None:
    """Write `ratings.csv`: a row for each film that each rater has finished."""

    def lines() -> Iterator[_Line]:
        spellings: dict[str, str] = {}
        for seat, review in finished_ratings(store, cases):
            case = cases.case(review.key)
            yield _Line(case, *rated(case, review.marks, spellings.setdefault(seat, review.rater)))

    _write(store, lines(), "ratings.csv", out)


def _write(store: Store, lines: Iterable[_Line], name: str, out: IO[bytes]) -> None:
    with TemporaryDirectory(dir=store.incoming) as folder, ZipFile(out, "w") as archive:
        manifest = Path(folder) / name
        rows = [replace(_packed(line, archive), manifest=manifest) for line in lines]
        if not rows:
            raise HilumError("there is nothing to export yet")
        write_manifest(manifest, rows)
        archive.write(manifest, name)


def _packed(line: _Line, archive: ZipFile) -> Row:
    """The row with paths that hold wherever the archive is unpacked."""
    case, row, mask = line
    paths = {name: _absolute(row, cell) for name in PATH_COLUMNS if (cell := row.label(name))}
    if case.film is not None:
        with row.path.open("rb") as file:
            paths["file"] = f"films/{case.key}{_SUFFIXES.get(format_of(file.read(HEAD)) or '', '')}"
        if paths["file"] not in archive.NameToInfo:
            archive.write(row.path, paths["file"])
    mask_name = f"masks/{digest(case.key, row.label('rater'))}.png"
    if mask:
        archive.writestr(mask_name, mask_png(mask.pixels()))
        paths["opacity_mask"] = mask_name
    elif case.film is not None and row.opacity_mask:
        archive.write(row.opacity_mask, mask_name)
        paths["opacity_mask"] = mask_name
    return row.updated(**paths)


def _absolute(row: Row, cell: str) -> str:
    """A file that is a link keeps its own name."""
    path = row.manifest.parent / cell.replace("\\", "/")
    return str(path.parent.resolve() / path.name)
