"""From a person's marks to the cells of a manifest."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter

from hilum.data import Box, Row
from hilum.data.columns import is_unknown
from hilum.film import FilmError
from hilum.service.review.cases import Case
from hilum.service.review.findings import Findings, answer_of
from hilum.service.review.marks import MASK_SIDE, FindingMarks, Marks, Mask, Presence
from hilum.service.review.saved import Review
from hilum.service.review.study import LEAST_PNEUMONIA
from hilum.vocabulary import (
    ABNORMAL,
    FINDINGS,
    OPACITY,
    PNEUMONIA,
    finding_spec,
    identifier,
    mask_column,
)

_TRIAGE = ("normal", "other", "other", "covid", "covid")
_NORMAL = ("normal", "no_finding")
_SEVERITIES = ("extent", "brixia", "brixia_second")
_HAS: dict[Presence | None, bool] = {"present": True, "absent": False}
_EMPTY = Mask(width=1, height=1, runs=[1])


@dataclass
class Labels:
    """A film's row, and the masks, by name, that take the place of the row's own."""

    case: Case
    row: Row
    masks: dict[str, Mask] = field(default_factory=dict)

    def set(self, /, **cells: object) -> None:
        """No column is added for the sake of an empty cell."""
        self.row = self.row.updated(
            **{name: cell for name, cell in cells.items() if cell is not None or self.row.label(name)}
        )


def reviewed(case: Case, review: Review, findings: Findings, versions: Callable[[], list[Review]]) -> Labels:
    """The film's labels after its review. A finding that nobody answered or marked keeps the row's own.

    Whatever the review contradicts becomes unknown. `versions` gives all that were saved of the film.
    """
    labels, marks = Labels(case, case.row), findings.by_finding(case, review.marks)
    answers = {name: answer_of(name, each) for name, each in marks.items()}
    for name in marks.keys() - {PNEUMONIA, *review.marks.findings}:
        if len(marks[name].boxes or ()) == len(case.proposed_boxes(name) or ()):  # they are the row's own
            answers[name] = None
    is_abnormal = any(answers[name] == "present" for name in FINDINGS)
    in_doubt = [name for name in FINDINGS if answers[name] == "unknown" or _is_proposed(case, name)]
    if is_abnormal and (answers[ABNORMAL] or case.label(ABNORMAL) is False):
        answers[ABNORMAL] = "present"
    elif answers[ABNORMAL] == "absent" and any(answers[name] != "absent" for name in in_doubt):
        answers[ABNORMAL] = "unknown"
    checked = [name for name, each in marks.items() if answers[name] and (review.marks.done or each.presence)]
    for name, answer in answers.items():
        if name in checked:
            _set_presence(labels, name, _HAS.get(answer))
        elif answer and case.label(name) is False:  # a mark on a film that is not done is no label yet
            _set_presence(labels, name, None)
        _set_mask(labels, name, marks[name].mask, answer)
    _set_boxes(labels, marks, answers)
    _empty_contradicted(labels, answers[PNEUMONIA], is_abnormal)
    if case.row.label("rater") and (replaced := _replaced(labels, marks)):
        name, part = replaced
        earlier = ((each.rater, findings.by_finding(case, each.marks)[name]) for each in versions())
        _credit(labels, next((who for who, each in earlier if part(each) == part(marks[name])), review.rater))
    labels.set(review="done" if review.marks.done else "started", reviewer=review.rater)
    labels.set(reviewed_findings="|".join(checked) or None)
    return labels


def _is_proposed(case: Case, name: str) -> bool:
    return name in case.reading.found() if case.reading else bool(case.label(name))


def _set_presence(labels: Labels, name: str, has: bool | None) -> None:
    """A cell that agrees is left as the manifest spells it."""
    if has is None or not labels.row.label(name) or labels.case.label(name) != has:
        labels.row = labels.row.updated(**{name: None if has is None else int(has)})


def _set_mask(labels: Labels, name: str, mask: Mask | None, answer: Presence | None) -> None:
    """An empty mask says that the finding is absent, so it is exported only where a person has said that."""
    case, mask_name = labels.case, finding_spec(name).mask
    had_mask = case.row.mask(mask_name) is not None
    if not (mask or (answer and had_mask)):
        return
    own = _own_mask(case, name, mask) if had_mask else None
    is_empty = mask.empty if mask else bool(own and own.empty)
    origin_column = "mask_origin" if name == PNEUMONIA else f"{mask_column(mask_name)}_origin"
    was_drawn = (case.row.label(origin_column) or "drawn").casefold() == "drawn"
    origin = "adjusted" if had_mask and not was_drawn else "drawn"
    if answer == "unknown" or (is_empty and answer != "absent"):
        labels.set(**{mask_column(mask_name): None})
        origin = ""
    elif answer == "absent" and not (own and own.empty):
        labels.masks[mask_name] = mask or _EMPTY
    elif answer != "absent" and mask is None:
        return
    elif mask and mask != own:
        labels.masks[mask_name] = mask
    if name == PNEUMONIA or case.row.label(origin_column):
        labels.set(**{origin_column: origin or None})


def _own_mask(case: Case, name: str, like: Mask | None) -> Mask | None:
    try:
        return case.proposed_mask(name, *(like.width, like.height) if like else (MASK_SIDE, MASK_SIDE))
    except FilmError:
        return None


def _set_boxes(labels: Labels, marks: dict[str, FindingMarks], answers: dict[str, Presence | None]) -> None:
    """A model's box is kept if a person says that its finding is there, or says nothing and the row had it.

    Like an empty mask, an empty list of boxes is exported only if a person or the manifest says that there
    are none.
    """
    row = labels.case.row
    own = {box[:4] for box in (*(row.boxes or ()), *row.finding_boxes)}

    def kept(name: str) -> list[Box]:
        answer, boxes = answers[name], (box.as_box() for box in marks[name].boxes or ())
        return [
            box
            for box in boxes
            if box.origin != "model" or answer == "present" or (answer is None and box[:4] in own)
        ]

    was_clear = answers[PNEUMONIA] is None and row.boxes == () and labels.case.film is None
    labels.set(boxes=kept(PNEUMONIA) or ([] if answers[PNEUMONIA] == "absent" or was_clear else None))
    others = [box._replace(type=name) for name in marks if name != PNEUMONIA for box in kept(name)]
    if {*others} != {*row.finding_boxes}:
        labels.set(finding_boxes=others or None)


def _empty_contradicted(labels: Labels, pneumonia: Presence | None, is_abnormal: bool) -> None:
    row, wrong = labels.case.row, []
    if (grade := row.label("grade")) and pneumonia and _HAS.get(pneumonia) != (grade != "negative"):
        wrong.append("grade")
    if pneumonia in _HAS:
        scores = {column: score for column in _SEVERITIES if (score := row.number(column)) is not None}
        wrong += [column for column, score in scores.items() if (score > 0) != _HAS[pneumonia]]
    if is_abnormal:
        wrong += [
            column for column in ("triage", "finding") if identifier(row.label(column) or "") in _NORMAL
        ]
    labels.set(**dict.fromkeys(wrong))


def _replaced(
    labels: Labels, marks: dict[str, FindingMarks]
) -> tuple[str, Callable[[FindingMarks], object]] | None:
    """A finding with a new mask or an overruled label, and a function that gives that part of its marks."""
    for name in marks:
        mask_name = finding_spec(name).mask
        new = labels.masks.get(mask_name)
        if new and (labels.case.row.mask(mask_name) or (name == PNEUMONIA and not new.empty)):
            return name, attrgetter("mask")
    if any(labels.row.mask(finding_spec(name).mask) for name in marks):
        return None  # the first rater's mask must keep their name
    after = replace(labels.case, row=labels.row)
    for name in marks:
        if labels.case.label(name) not in (None, after.label(name)):
            return name, partial(answer_of, name)
    return None


def _credit(labels: Labels, rater: str) -> None:
    """Give the row another `rater`. The boxes of the one before take that name with them."""
    first = labels.row.label("rater")
    for column, boxes in (("boxes", labels.row.boxes), ("finding_boxes", labels.row.finding_boxes)):
        if boxes:
            named = [
                box if box.rater or box.origin == "model" else box._replace(rater=first) for box in boxes
            ]
            labels.set(**{column: named})
    labels.set(rater=_as_cell(rater))


def rated(case: Case, marks: Marks, rater: str) -> Labels:
    """A row of a reader study. The rating decides whether there is pneumonia, whatever was painted.

    Whoever rates pneumonia and paints none has left the mask unknown.
    """
    assert marks.rating
    labels, pneumonia = Labels(case, case.row), marks.rating >= LEAST_PNEUMONIA
    if not pneumonia:
        labels.masks[OPACITY] = _EMPTY
    elif marks.mask and not marks.mask.empty:
        labels.masks[OPACITY] = marks.mask
    labels.set(rater=_as_cell(rater), rating=marks.rating, pneumonia=int(pneumonia))
    labels.set(triage=_TRIAGE[marks.rating - 1], mask_origin="drawn" if labels.masks else None)
    return labels


def _as_cell(rater: str) -> str:
    """Initials such as `NA` would be read as a missing value, by hilum, R and pandas alike."""
    return f"{rater} (rater)" if is_unknown(rater) or rater == "None" else rater
