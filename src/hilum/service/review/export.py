"""Reviews and reader studies as a ZIP archive: a manifest, its new masks, and any films of the store."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO
from zipfile import ZipFile

from hilum.data import Row, write_manifest
from hilum.errors import HilumError
from hilum.evaluation.pairing import pixel_checksum
from hilum.film import FilmError, load, save_image
from hilum.film.find import HEAD, SUFFIXES, format_of
from hilum.film.save import mask_png
from hilum.service.review.cases import Case, ManifestCases, digest
from hilum.service.review.findings import Findings
from hilum.service.review.identifiers import Pseudonyms, without_identifying_columns
from hilum.service.review.labels import Labels, rated, reviewed
from hilum.service.review.saved import SavedReviews
from hilum.service.review.study import Study
from hilum.service.store import Store
from hilum.vocabulary import OPACITY, mask_column

LEFT_OUT = "left-out.txt"

_Line = tuple[Labels, tuple[str, str, int] | None]


@dataclass
class Exported:
    """The owner, key and number of each version in an archive, and why any film is not in it."""

    versions: list[tuple[str, str, int]] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)


def reviewed_films(saved: SavedReviews, findings: Findings, *, only_done: bool) -> Iterator[_Line]:
    """Every row of a manifest, or the worklist's films that someone has begun; none that is set aside."""
    cases, statuses = saved.cases, saved.statuses()
    wanted = ("done",) if only_done else ("done", "started")
    for key in cases.rows if isinstance(cases, ManifestCases) else sorted(statuses, key=int):
        if key not in statuses and not only_done:
            case = cases.case(key)
            yield Labels(case, case.row), None
        elif key in statuses and statuses[key].state in wanted and (review := saved.latest(key)):
            labels = reviewed(cases.case(key), review, findings, partial(saved.versions, key))
            yield labels, (saved.owner, key, review.version)


def export_review(
    saved: SavedReviews, findings: Findings, out: IO[bytes], *, only_done: bool, identified: bool
) -> Exported:
    """Write `reviewed.csv`. Only if `identified` does the archive hold patients' names and films' headers."""
    lines = reviewed_films(saved, findings, only_done=only_done)
    return _write(saved.store, lines, "reviewed.csv", out, identified)


def export_study(study: Study, out: IO[bytes], *, identified: bool) -> Exported:
    """Write `ratings.csv`: a row for each film that each rater has finished.

    A stored film has no name that the truth knows, so `hilum evaluate` finds it by its `pixel_checksum`.
    """
    checksum = cache(pixel_checksum)

    def lines() -> Iterator[_Line]:
        for owner, name in sorted(study.raters().items()):
            saved = study.queue(owner).saved
            with saved.order() as order:
                done = sorted(key for key, status in saved.statuses(order).items() if status.state == "done")
            for review in filter(None, map(saved.latest, done)):
                labels = rated(study.cases.case(review.key), review.marks, name)
                if labels.case.film is not None:
                    with suppress(FilmError):  # it is left out when it is copied
                        labels.set(pixel_checksum=checksum(labels.row.path))
                yield labels, (owner, review.key, review.version)

    return _write(study.store, lines(), "ratings.csv", out, identified)


def _write(store: Store, lines: Iterable[_Line], name: str, out: IO[bytes], identified: bool) -> Exported:
    exported, packed = Exported(), []
    with TemporaryDirectory(dir=store.incoming) as folder, ZipFile(out, "w") as zip_file:
        archive = _Archive(store, zip_file, Path(folder), identified)
        for labels, version in lines:
            try:
                packed.append((labels.case, archive.add(labels)))
                exported.versions += [version] if version else []
            except FilmError as error:
                exported.left_out[f"Film {labels.case.key}"] = str(error)
        reasons = [f"{film} is left out: {why}" for film, why in exported.left_out.items()]
        if not packed:
            raise HilumError(reasons[0] if reasons else "there is nothing to export yet")
        manifest = Path(folder) / name
        rows = _with_patients(Pseudonyms(store), packed, identified)
        write_manifest(manifest, (replace(row, manifest=manifest) for row in rows))
        zip_file.write(manifest, name)
        if reasons:
            zip_file.writestr(LEFT_OUT, "".join(f"{reason}\n" for reason in reasons))
    return exported


def _with_patients(pseudonyms: Pseudonyms, packed: list[tuple[Case, Row]], identified: bool) -> Iterator[Row]:
    patients = pseudonyms.of_films(case.film for case, _ in packed if case.film is not None)
    for case, row in packed:
        if case.film is not None:
            yield row.updated(patient=patients.get(case.film))
        else:
            yield pseudonyms.without_digests(row if identified else without_identifying_columns(row))


@dataclass
class _Archive:
    store: Store
    zip_file: ZipFile
    folder: Path
    identified: bool
    _films: dict[int, dict[str, object]] = field(default_factory=dict)

    def add(self, labels: Labels) -> Row:
        """Add a row's files, and give the row with paths that hold wherever the archive is unpacked."""
        case, row = labels.case, labels.row
        cells: dict[str, object] = {
            each: _absolute(path) for each, path in {"file": row.path, **row.masks}.items()
        }
        masks = {name: mask_png(mask.pixels()) for name, mask in labels.masks.items()}
        if case.film is not None:
            if case.film not in self._films:
                self._films[case.film] = self._add_film(case.film)
            cells |= self._films[case.film]
            if row.opacity_mask and OPACITY not in masks:
                masks[OPACITY] = row.opacity_mask.read_bytes()
        new = {}
        for name, png in masks.items():
            path = f"masks/{digest(case.key, row.label('rater'))}{'' if name == OPACITY else f'.{name}'}.png"
            self.zip_file.writestr(path, png)
            new[mask_column(name)] = path
        return row.updated(**cells).updated(**new)

    def _add_film(self, film: int) -> dict[str, object]:
        """The cells that describe the copy. Without its header, a film needs `aspect` for oblong pixels."""
        source, stored = self.store.path(film), self.store.get(film)
        loaded = load(source)
        cells: dict[str, object] = {"file": f"films/{film}.png"}
        if self.identified:
            with source.open("rb") as file:
                kind = format_of(file.read(HEAD))
            cells["file"] = f"films/{film}{SUFFIXES[kind][0] if kind else ''}"
            cells["name"] = stored.name if stored.origin == "upload" else None
        else:
            save_image(source := self.folder / "film.png", loaded.pixels, bits=16)
            if loaded.spacing and loaded.spacing[0] != loaded.spacing[1]:
                cells["aspect"] = loaded.width * loaded.spacing[1] / (loaded.height * loaded.spacing[0])
        self.zip_file.write(source, str(cells["file"]))
        return cells


def _absolute(path: Path) -> str:
    """A file that is a link keeps its own name."""
    return str(path.parent.resolve() / path.name)
