"""From a manifest to an annotated one and its pictures: all that `hilum annotate` does, in one call."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile

from hilum.annotation import AnnotationSettings
from hilum.annotation.rows import COARSE, NOTE
from hilum.annotation.run import Annotated, Watcher, annotate_rows
from hilum.data import Manifest, read_manifest, write_manifest
from hilum.data.outcome import spare_inputs
from hilum.data.table import refuse_workbook
from hilum.errors import HilumError
from hilum.files import need_folder
from hilum.film import save_image
from hilum.film.names import output_names
from hilum.model.ensemble import Models
from hilum.parallel import Progress, silent
from hilum.report.annotation_stages import stages


def annotate_manifest(
    path: str | Path,
    out: str | Path,
    model: Models = None,
    settings: AnnotationSettings | None = None,
    *,
    pictures: str | Path | None = None,
    progress: Progress = silent,
) -> Annotated:
    """Write the new manifest `out`, and into the folder `pictures` a `NAME.stages.png` for each film."""
    if Path(path).is_dir():
        raise HilumError(f"{path} is a folder, not a manifest; hilum data import makes one of it")
    manifest, out = read_manifest(path), Path(out)
    _check_out(out, manifest)
    watcher = None if pictures is None else _drawing(manifest, Path(pictures))
    result = annotate_rows(manifest, model, settings or AnnotationSettings(), progress, watcher)
    write_manifest(out, result.rows)
    return result


def _check_out(out: Path, manifest: Manifest) -> None:
    """The manifest is written last, so whatever would stop that must show before the work."""
    spare_inputs(out, [manifest.path])
    if out.exists():
        raise HilumError(f"{out} exists, and may hold a person's corrections; choose another --out")
    refuse_workbook(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=out.parent).close()


def _drawing(manifest: Manifest, folder: Path) -> Watcher:
    """A picture takes a name that no file has yet."""
    need_folder(folder)
    films = dict.fromkeys(row.path for row in manifest)
    free = output_names(films, lambda name: not (folder / f"{name}.stages.png").exists())
    names = dict(zip(films, free, strict=True))
    return lambda row, each: save_image(folder / f"{names[row.path]}.stages.png", stages(each) / 255)


def summary(result: Annotated) -> Iterator[str]:
    """What was done, in lines for the terminal."""
    proposed = [[box.type for box in row.boxes or () if box.origin == "model"] for row in result.changed]
    types = Counter(kind for kinds in proposed for kind in kinds)
    counts = ", ".join(f"{kind} {count:,}" for kind, count in types.most_common()) or "none"
    yield f"Annotated {len(result.changed):,} of {len(result.rows):,} row(s). Boxes proposed: {counts}."
    if bare := sum(row.boxes is None for row in result.changed):
        yield f"No lesion was found in {bare:,}; their boxes are unknown until a person looks."
    if moved := sum(bool(row.label(COARSE)) for row in result.changed):
        yield f"A person's coarse boxes are in the column {COARSE} of {moved:,}."
    if unsplit := sum(not row.split for row in result.changed):
        yield f"In no split: {unsplit:,}. Keep them out of val and test until a person has checked them."
    if result.left:
        yield f"Left as they were: {', '.join(f'{n:,} {why}' for why, n in result.left.most_common())}."
    if result.unreadable:
        yield f"Could not be read: {len(result.unreadable):,}; the column {NOTE} says why."
