"""Annotating the films of a manifest."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from hilum.annotation.lung_field import SIZE
from hilum.annotation.rows import NOTE, annotation_of, reasons_to_leave, unranked_if_reviewed, with_labels
from hilum.annotation.settings import AnnotationSettings
from hilum.annotation.teacher import Annotation, Teacher
from hilum.data import Manifest, Row
from hilum.film import FilmError, load
from hilum.model.ensemble import Models
from hilum.parallel import Progress, silent, threaded
from hilum.reading.screening import Unsuitable

OnAnnotated = Callable[[Row, Annotation], None]
"""Called for each annotated row as it was given, from any thread."""


@dataclass(frozen=True)
class Annotated:
    """All `rows` in order, the `changed` and `unreadable` ones, and how many were `left` for each reason."""

    rows: list[Row]
    changed: list[Row]
    unreadable: list[Row]
    left: Counter[str]


def annotate(
    manifest: Manifest,
    model: Models = None,
    settings: AnnotationSettings | None = None,
    progress: Progress = silent,
) -> list[Row]:
    """All the manifest's rows, in order, with a teacher's proposals in those that `settings` choose."""
    return annotate_rows(manifest, model, settings or AnnotationSettings(), progress).rows


def annotate_rows(
    manifest: Manifest,
    model: Models,
    settings: AnnotationSettings,
    progress: Progress,
    on_annotated: OnAnnotated | None = None,
) -> Annotated:
    """A film that cannot be read, or is unsuitable, keeps its labels and gets a note that says why."""
    reasons, teacher = reasons_to_leave(manifest, settings), Teacher(model)
    chosen = [index for index, reason in enumerate(reasons) if reason is None]

    def annotate_row(row: Row) -> Row | FilmError | Unsuitable:
        try:
            output = teacher.predict(load(row.path, detail=2 * max(teacher.card.input.size, SIZE)))
        except (FilmError, Unsuitable) as error:
            return error
        annotation = annotation_of(row, output, teacher, settings)
        if on_annotated:
            on_annotated(row, annotation)
        return with_labels(row, annotation, settings, teacher.name)

    result = Annotated(list(map(unranked_if_reviewed, manifest)), [], [], Counter(filter(None, reasons)))
    outcomes = threaded(annotate_row, (manifest.rows[index] for index in chosen))
    for done, (index, outcome) in enumerate(zip(chosen, outcomes, strict=True), 1):
        if isinstance(outcome, Row):
            result.rows[index] = outcome
            result.changed.append(outcome)
        else:
            result.rows[index] = manifest.rows[index].updated(**{NOTE: f"not read: {outcome}"})
            if isinstance(outcome, FilmError):
                result.unreadable.append(result.rows[index])
            else:
                result.left["unsuitable"] += 1
        progress("Annotating", done, len(chosen))
    return result
