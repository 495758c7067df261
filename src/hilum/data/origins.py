"""Which of a manifest's labels may count as truth, by how they were made."""

from collections.abc import Sequence
from functools import lru_cache

from hilum.data.row import Row, positions_of

ADJUSTED, TRANSFERRED = "adjusted", "transferred"

_UNCHECKED = (TRANSFERRED, "model")


def as_truth(rows: Sequence[Row]) -> list[Row]:
    """What a model may be judged by: real films, no unchecked mask or box, and an adjusted mask first."""
    adjusted = {row.path for row in rows if row.mask_origin == ADJUSTED}

    def is_superseded(row: Row) -> bool:
        return bool(row.opacity_mask) and row.mask_origin != ADJUSTED and row.path in adjusted

    def checked(row: Row) -> Row:
        if _has_proposals(row, "boxes") and any(box.origin == "model" for box in row.boxes or ()):
            row = row.updated(boxes=None)
        if _has_proposals(row, "finding_boxes"):
            proposed = {box.type for box in row.finding_boxes if box.origin == "model"}
            row = row.updated(
                finding_boxes=[box for box in row.finding_boxes if box.type not in proposed] or None
            )
        for column in _origin_columns(row.columns):
            if (row.label(column) or "").casefold() in _UNCHECKED:
                row = row.updated(**{column: None, column.removesuffix("_origin"): None})
        return unmasked(row) if row.mask_origin in _UNCHECKED or is_superseded(row) else row

    return [checked(row) for row in rows if not row.synthetic]


def _has_proposals(row: Row, column: str) -> bool:
    """A quick test that spares parsing the boxes of most rows."""
    return "model" in (row.label(column) or "")


@lru_cache(maxsize=256)
def _origin_columns(columns: tuple[str, ...]) -> list[str]:
    """`NAME_mask_origin` is to any other mask what `mask_origin` is to the opacity mask."""
    return [column for column in positions_of(columns) if column.endswith("_mask_origin")]


def unmasked(row: Row) -> Row:
    """A mask's boxes go with it, unless a person is named as their origin."""
    drawn = bool(row.boxes) and all(box.origin == "person" for box in row.boxes or ())
    columns = ["opacity_mask", "mask_origin", *([] if drawn else ["boxes"])]
    return row.updated(**{column: None for column in columns if row.label(column)})
