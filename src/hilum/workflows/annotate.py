"""From a manifest to an annotated one and its pictures: all that `hilum annotate` does, in one call."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hilum.annotation import AnnotationSettings
from hilum.annotation.rows import COARSE, NOTE, TEACHER, reasons_to_leave
from hilum.annotation.run import Annotated, OnAnnotated, annotate_rows
from hilum.annotation.teacher import Annotation
from hilum.data import Manifest, Row, read_manifest, write_manifest
from hilum.data.table import refuse_workbook
from hilum.errors import HilumError
from hilum.film import save_image
from hilum.film.names import output_names
from hilum.model.ensemble import Models
from hilum.outputs import output_file, output_folder
from hilum.parallel import Progress, silent
from hilum.report.annotation_stages import stages


def annotate_manifest(
    path: str | Path,
    out: str | Path,
    model: Models = None,
    settings: AnnotationSettings | None = None,
    *,
    pictures: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Annotated:
    """Write the new manifest `out`, and into the folder `pictures` a `NAME.stages.png` for each film."""
    if Path(path).is_dir():
        raise HilumError(f"{path} is a folder, not a manifest; hilum data import makes one of it")
    manifest, out, settings = read_manifest(path), Path(out), settings or AnnotationSettings()
    refuse_workbook(out)
    with output_file(out, "annotate", inputs=manifest.files(), overwrite=overwrite) as outputs:
        with _drawing(manifest, settings, pictures, overwrite) as draw:
            result = annotate_rows(manifest, model, settings, progress, draw)
        with outputs.writing(out.name) as temporary:
            write_manifest(temporary, result.rows)
    return result


@contextmanager
def _drawing(
    manifest: Manifest, settings: AnnotationSettings, folder: str | Path | None, overwrite: bool
) -> Iterator[OnAnnotated | None]:
    """Yield a callback that draws a film's picture. An old picture is kept only if its annotation is."""
    if folder is None:
        yield None
        return
    films = dict.fromkeys(row.path for row in manifest)
    names = {film: f"{name}.stages.png" for film, name in zip(films, output_names(films), strict=True)}
    reasons = zip(manifest, reasons_to_leave(manifest, settings), strict=True)
    chosen = {row.path: names[row.path] for row, reason in reasons if reason is None}
    with output_folder(
        folder, "annotate", chosen.values(), inputs=manifest.files(), overwrite=overwrite
    ) as outputs:
        outputs.keep(names[row.path] for row in manifest if row.label(TEACHER) and row.path not in chosen)

        def draw(row: Row, annotation: Annotation) -> None:
            if name := chosen.pop(row.path, None):  # once, although a film may have several rows
                with outputs.writing(name) as temporary:
                    save_image(temporary, stages(annotation) / 255)

        yield draw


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
