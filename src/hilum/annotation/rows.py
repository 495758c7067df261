"""Which rows of a manifest are annotated, and what is written into them.

Only pneumonia's boxes are read and written. Those of other findings, in `finding_boxes`, pass through.
"""

from collections.abc import Iterable
from itertools import compress

from hilum.annotation.settings import AnnotationSettings
from hilum.annotation.teacher import Annotation, Teacher, TeacherOutput
from hilum.data import Box, Manifest, Row, TableError
from hilum.data.box import parse_boxes
from hilum.data.columns import is_unknown, normalise
from hilum.data.table import Problem
from hilum.errors import HilumError
from hilum.vocabulary import OPACITY, PNEUMONIA

COARSE, PRIORITY, NOTE, TEACHER = "coarse_boxes", "review_priority", "annotation_note", "annotated_by"


def reasons_to_leave(manifest: Manifest, settings: AnnotationSettings) -> list[str | None]:
    """For each row, why it is not annotated, or None. A person's label in one row holds for its film."""
    splits = _present(manifest, "split", settings.splits) or {"train", ""}
    sources = _present(manifest, "source", settings.sources)
    labelled = {row.path: why for row in manifest if (why := _why_not_annotated(row, settings))}

    def reason(row: Row) -> str | None:
        if (row.split or "") not in splits:
            return f"in split {row.split}" if row.split else "in no split"
        if sources and (row.source or "").casefold() not in sources:
            return "of another source"
        return labelled.get(row.path)

    return list(map(reason, manifest))


def _present(manifest: Manifest, column: str, names: Iterable[str]) -> set[str]:
    wanted = {normalise(column, name).casefold() for name in names}
    present = {cell.casefold() for row in manifest if (cell := row.label(column))}
    if absent := sorted(wanted - present):
        listed = ", ".join(sorted(present)) or "none"
        raise HilumError(f"{manifest.path} has no film of {column} {absent[0]!r}. Its {column}s: {listed}")
    return wanted


def _why_not_annotated(row: Row, settings: AnnotationSettings) -> str | None:
    if row.label("frontal") == "0":
        return "not frontal"
    if row.boxes == () or row.finding(PNEUMONIA) is False or row.label("triage") == "normal":
        return "labelled as clear"
    theirs = {box for box in row.boxes or () if box.origin != "model"}
    if theirs - set(map(_confirmed, _stored_coarse(row))) and not _become_coarse(row, settings):
        return "with a person's boxes (see `coarse`)"
    return None


def _become_coarse(row: Row, settings: AnnotationSettings) -> bool:
    """Whether the row's boxes move to `coarse_boxes`: a person's untyped ones do, unless from a review."""
    if settings.coarse == "keep" or _stored_coarse(row) or row.label(TEACHER) or not (boxes := row.boxes):
        return False
    return all(box.origin != "model" and box.type.casefold() == OPACITY for box in boxes)


def _stored_coarse(row: Row) -> tuple[Box, ...]:
    cell = row.label(COARSE) or ""
    try:
        return () if is_unknown(cell) else parse_boxes(cell)
    except ValueError as error:
        raise TableError(row.manifest, [Problem(row.line, COARSE, str(error))]) from error


def _confirmed(box: Box) -> Box:
    """The box marked as a person's, and rounded as a manifest stores it."""
    x0, y0, x1, y1 = (round(side, 3) for side in box[:4])
    return box._replace(x0=x0, y0=y0, x1=x1, y1=y1, origin=box.origin or "person")


def unranked_if_reviewed(row: Row) -> Row:
    """Clear the review priority and note of an annotated film whose boxes are now all a person's."""
    reviewed = row.label(TEACHER) and _why_not_annotated(row, AnnotationSettings())
    if reviewed and all(box.origin != "model" for box in row.boxes or ()):
        return row.updated(**{PRIORITY: None, NOTE: None})
    return row


def annotation_of(
    row: Row, output: TeacherOutput, teacher: Teacher, settings: AnnotationSettings
) -> Annotation:
    """Apply the rules to a teacher's output, using the film's labels and coarse boxes."""
    has_lesion = row.finding(PNEUMONIA) is True
    bilateral = row.label("grade") == "typical"  # this COVID-19 appearance is bilateral by definition
    return teacher.annotate(output, settings, _coarse_boxes(row, settings), has_lesion, bilateral)


def _coarse_boxes(row: Row, settings: AnnotationSettings) -> tuple[Box, ...]:
    if settings.coarse == "hide":
        return ()
    return (row.boxes or ()) if _become_coarse(row, settings) else _stored_coarse(row)


def with_labels(row: Row, annotation: Annotation, settings: AnnotationSettings, teacher: str) -> Row:
    """The row with the proposed boxes, the review priority and the teacher's name.

    A coarse box that got no proposal stays in `boxes`, or training would take its lesion for clear lung.
    A film without any box is left unknown, because only a person may label it as clear.
    """
    missed = compress(_coarse_boxes(row, settings), annotation.labelling.missed)
    cells = {
        "boxes": [*annotation.boxes(), *map(_confirmed, missed)] or None,
        **({COARSE: row.label("boxes")} if _become_coarse(row, settings) else {}),
        PRIORITY: f"{annotation.priority:.3f}",
        NOTE: annotation.reason,
        TEACHER: teacher,
    }
    return row.updated(**cells)
