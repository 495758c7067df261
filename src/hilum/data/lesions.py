"""The consensus of several raters."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from hilum.data.box import Box
from hilum.data.row import Row
from hilum.geometry import fuse_boxes
from hilum.vocabulary import ABNORMAL

PNEUMONIA_LIKE = frozenset({"opacity", "ggo", "consolidation", "infiltration", "pneumonia"})
"""The lesion types that count as pneumonia in a set that also marks other diseases."""

_SCALES = ("extent", "brixia", "brixia_second")
_RATER_IOU = 0.4


def consensus(rows: Iterable[Row], min_raters: int = 1) -> list[Row]:
    """One row for each film, from its raters' rows or from boxes that name their rater.

    Boxes of one type are fused, scored by the share of raters who drew them, and kept if `min_raters` did.
    Scales are averaged, findings joined, and any other cell needs a majority of those who filled it.
    """
    films: dict[Path, list[Row]] = defaultdict(list)
    for row in rows:
        films[row.path].append(row)
    return [_agree(ratings, min_raters) for ratings in films.values()]


def _agree(rows: Sequence[Row], min_raters: int) -> Row:
    drawn = _boxes_by_rater(rows, [row.boxes for row in rows])
    others = _boxes_by_rater(rows, [row.finding_boxes or (None if row.boxes is None else ()) for row in rows])
    if len(rows) == 1 and max(len(drawn), len(others)) < 2:
        return rows[0]
    columns = dict.fromkeys(
        column for row in rows for column in row.columns if column not in ("file", "boxes", "finding_boxes")
    )
    cells: dict[str, object] = {
        column: _vote(column, [cell for row in rows if (cell := row.label(column))]) for column in columns
    }
    boxes, finding_boxes = (
        _fuse(each, min_raters) if len(each) > 1 else each[0] if each else None for each in (drawn, others)
    )
    # Where the vote and the boxes disagree, neither is passed on as a known negative.
    boxed = {box.type for box in finding_boxes or ()}
    if any(box.type in PNEUMONIA_LIKE for box in boxes or ()):
        boxed.add("pneumonia")
    cells |= {name: None for name in boxed if cells.get(name) == "0"}
    if finding_boxes and cells.get(ABNORMAL) == "0":
        cells[ABNORMAL] = None
    if not boxes and cells.get("pneumonia") == "1":
        boxes = None
    if any(others):
        cells["finding_boxes"] = finding_boxes or None
    return rows[0].updated(**cells | {"boxes": boxes, "rater": None})


def _boxes_by_rater(rows: Sequence[Row], cells: Sequence[Sequence[Box] | None]) -> list[list[Box]]:
    drawn: dict[object, list[Box]] = {}
    for index, (row, boxes) in enumerate(zip(rows, cells, strict=True)):
        rater = row.label("rater") or index
        if boxes == ():
            drawn.setdefault(rater, [])
        for box in boxes or ():
            drawn.setdefault(box.rater or rater, []).append(box)
    return list(drawn.values())


def _vote(column: str, cells: list[str]) -> object:
    if not cells:
        return None
    if column in ("patient", "source"):  # without them, a split could part the film from its patient's others
        return cells[0]
    if column in _SCALES:
        return round(fmean(map(float, cells)), 3)
    if column == "finding":
        findings = {finding for cell in cells for finding in cell.split("|")}
        return "|".join(sorted(findings - {"no finding"} or findings))
    cell, votes = Counter(cells).most_common(1)[0]
    return cell if 2 * votes > len(cells) else None


def _fuse(drawn: list[list[Box]], min_raters: int) -> list[Box]:
    if not any(drawn):
        return []
    fused = fuse_boxes(
        [np.array([box[:4] for box in boxes]) for boxes in drawn],
        [np.array([1 if box.score is None else box.score for box in boxes]) for boxes in drawn],
        [np.array([box.type for box in boxes]) for boxes in drawn],
        iou=_RATER_IOU,
    )
    origins = {box.origin for boxes in drawn for box in boxes}
    origin = "model" if "model" in origins else "person" if origins == {"person"} else None
    found = zip(fused.boxes.tolist(), fused.labels.tolist(), fused.scores.tolist(), fused.votes, strict=True)
    return [
        Box(x0, y0, x1, y1, kind, origin, round(score, 3))
        for (x0, y0, x1, y1), kind, score, votes in found
        if votes >= min_raters
    ]
