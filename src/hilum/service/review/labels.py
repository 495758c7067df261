"""From a person's marks to the cells of a manifest."""

from hilum.data import Row
from hilum.data.lesions import PNEUMONIA_LIKE
from hilum.film import FilmError
from hilum.service.review.cases import Case
from hilum.service.review.ledger import Review
from hilum.service.review.marks import Marks, Mask

RATINGS = (
    "No pathology",
    "No sign of pneumonia",
    "Pneumonia, not COVID-19",
    "Indeterminate for COVID-19",
    "Probable COVID-19",
)
"""The scale of the CT paper's reader study, from 1 to 5."""

_TRIAGE = ("normal", "other", "other", "covid", "covid")
_LEAST_PNEUMONIA = 3


def reviewed(case: Case, review: Review) -> tuple[Row, Mask | None]:
    """The film's row after its review, and the mask that takes the place of the row's own, if any.

    Where the boxes show an opacity and the mask none, or the other way, the empty one becomes unknown.
    """
    marks, row = review.marks, case.row
    row = row.updated(review="done" if marks.done else "started", reviewer=review.rater)
    boxes = None if marks.boxes is None else [box.as_box() for box in marks.boxes]
    boxed = {box.type.lower() for box in boxes or () if box.origin != "model"}
    painted = bool(marks.mask and not marks.mask.empty)
    found = painted or bool(boxed & PNEUMONIA_LIKE)
    row = row.updated(boxes=None if painted and not boxes else boxes)
    if marks.done and (found or _is_clear(marks, row)):
        row = _with_pneumonia(row, found)
    if not marks.mask:
        return row, None
    if boxed and not painted:
        return row.updated(opacity_mask=None, mask_origin=None), None
    proposed = row.opacity_mask and row.mask_origin != "drawn"
    row = row.updated(mask_origin="adjusted" if proposed else "drawn")
    return row, None if _is_unchanged(case, marks.mask) else marks.mask


def _is_clear(marks: Marks, row: Row) -> bool:
    """Whether a person has said that there is nothing, and left no box or unchecked mask to say otherwise."""
    return not marks.boxes and (marks.mask is not None or (marks.boxes == [] and not row.opacity_mask))


def _with_pneumonia(row: Row, found: bool) -> Row:
    if (grade := row.label("grade")) and (grade == "negative") == found:
        row = row.updated(grade=None)
    return row.updated(pneumonia=int(found))


def _is_unchanged(case: Case, mask: Mask) -> bool:
    try:
        return mask == case.proposed_mask(mask.width, mask.height)
    except FilmError:
        return False


def rated(case: Case, marks: Marks, rater: str) -> tuple[Row, Mask | None]:
    """A row of a reader study. Whoever rates pneumonia and paints none has left the mask unknown."""
    assert marks.rating
    pneumonia = marks.rating >= _LEAST_PNEUMONIA
    mask = marks.mask if marks.mask and not marks.mask.empty else None
    if not (mask or pneumonia):
        mask = marks.mask or Mask(width=1, height=1, runs=[1])
    row = case.row.updated(
        rater=rater,
        rating=marks.rating,
        pneumonia=int(pneumonia),
        triage=_TRIAGE[marks.rating - 1],
        mask_origin=mask and "drawn",
    )
    return row, mask
