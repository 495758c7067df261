"""One film as it is handed to a person to mark, and as it comes back."""

from datetime import datetime

from pydantic import BaseModel, Field, ValidationError

from hilum.errors import HilumError, explain
from hilum.film import film_size
from hilum.service.review.cases import Case
from hilum.service.review.ledger import Ledger
from hilum.service.review.marks import MarkedBox, Marks, Mask, Name, mask_size


class Sheet(BaseModel):
    """A film to mark. `proposal` is the mask to start from, and `choices` the box types or the ratings."""

    name: str | None
    note: str | None
    width: int
    height: int
    turns: int
    mirrored: bool
    mask_size: tuple[int, int]
    proposal: Mask | None
    proposal_origin: str | None
    choices: list[str]
    version: int
    rater: str | None
    saved: datetime | None
    marks: Marks


class Change(BaseModel):
    version: int = Field(ge=0, description="The one that was opened, or that the last save gave")
    rater: Name
    marks: Marks


def open_sheet(ledger: Ledger, key: str, choices: list[str]) -> Sheet:
    case = ledger.cases.case(key)
    review, (width, height) = ledger.review(case.key), film_size(case.row.path)
    return Sheet(
        name=None if ledger.seat else case.name,
        note=case.note,
        width=width,
        height=height,
        turns=case.turns,
        mirrored=case.mirrored,
        mask_size=mask_size(width, height),
        proposal=case.proposed_mask(width, height),
        proposal_origin=case.row.mask_origin if case.row.opacity_mask else None,
        choices=choices,
        version=review.version if review else 0,
        rater=review.rater if review else None,
        saved=review.saved if review else None,
        marks=review.marks if review else _proposed_marks(case),
    )


def _proposed_marks(case: Case) -> Marks:
    boxes = case.row.boxes
    try:
        return Marks(boxes=None if boxes is None else list(map(MarkedBox.of, boxes)))
    except ValidationError as error:
        raise HilumError(f"the film's boxes cannot be reviewed: {explain(error)}") from error


def hand_in(ledger: Ledger, key: str, change: Change) -> int:
    """Save the marks, and return their version."""
    case, marks = ledger.cases.case(key), change.marks
    if marks.mask and (size := mask_size(*film_size(case.row.path))) != (marks.mask.width, marks.mask.height):
        raise HilumError(f"this film's mask is {size[0]} × {size[1]} pixels")
    if ledger.seat and marks.done and not marks.rating:
        raise HilumError("a film of a reader study is not done without a rating")
    if ledger.seat and change.rater.casefold() != ledger.seat:
        raise HilumError("the body names another rater than the address")
    return ledger.save(case, marks, change.rater, change.version)
