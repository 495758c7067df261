"""Which of a manifest's labels may count as truth, by how they were made."""

from collections.abc import Sequence

from hilum.data.row import Row

ADJUSTED, TRANSFERRED = "adjusted", "transferred"

_UNCHECKED = (TRANSFERRED, "model")


def as_truth(rows: Sequence[Row]) -> list[Row]:
    """What a model may be judged by: real films, no unchecked mask or box, and an adjusted mask first."""
    adjusted = {row.path for row in rows if row.mask_origin == ADJUSTED}

    def is_superseded(row: Row) -> bool:
        return bool(row.opacity_mask) and row.mask_origin != ADJUSTED and row.path in adjusted

    def checked(row: Row) -> Row:
        if any(box.origin == "model" for box in row.boxes or ()):
            row = row.updated(boxes=None)
        return unmasked(row) if row.mask_origin in _UNCHECKED or is_superseded(row) else row

    return [checked(row) for row in rows if not row.synthetic]


def unmasked(row: Row) -> Row:
    """A mask's boxes go with it, unless a person is named as their origin."""
    drawn = bool(row.boxes) and all(box.origin == "person" for box in row.boxes or ())
    columns = ["opacity_mask", "mask_origin", *([] if drawn else ["boxes"])]
    return row.updated(**{column: None for column in columns if row.label(column)})
