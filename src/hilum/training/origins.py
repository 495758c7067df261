"""Which films and masks a run may use, by how they were made: the sets S1 to S4 of the CT paper."""

from collections.abc import Callable, Collection, Sequence

from hilum.data import Row
from hilum.training.recipe import Recipe

_ADJUSTED, _TRANSFERRED = "adjusted", "transferred"
_WITH_SYNTHETIC, _WITH_ADJUSTED = ("S2", "S4"), ("S3", "S4")


def to_learn(rows: Sequence[Row], recipe: Recipe, say: Callable[[str], None]) -> list[Row]:
    """The rows of the recipe's set. A film whose mask is withheld still teaches its other labels."""
    withheld = set() if recipe.training_set in _WITH_ADJUSTED else {_ADJUSTED}
    if not recipe.transferred_masks:
        withheld.add(_TRANSFERRED)
        if unchecked := sum(row.mask_origin == _TRANSFERRED for row in rows):
            say(f"{unchecked} transferred masks are not learnt from, as nobody has adjusted them.")
    films = [row for row in rows if recipe.training_set in _WITH_SYNTHETIC or not row.synthetic]
    return _without(films, withheld)


def as_truth(rows: Sequence[Row]) -> list[Row]:
    """What a model may be judged by: real films, no unchecked mask, and an adjusted mask before any other."""
    adjusted = {row.path for row in rows if row.mask_origin == _ADJUSTED}
    real = [
        _unmasked(row) if row.mask_origin != _ADJUSTED and row.opacity_mask and row.path in adjusted else row
        for row in rows
        if not row.synthetic
    ]
    return _without(real, {_TRANSFERRED})


def _without(rows: Sequence[Row], origins: Collection[str]) -> list[Row]:
    """Less the masks of these origins. A row that only brought another mask for a film goes whole."""
    if not any(row.mask_origin in origins for row in rows):
        return list(rows)
    kept, listed = [], {row.path for row in rows if row.mask_origin not in origins}
    for row in rows:
        if row.mask_origin not in origins:
            kept.append(row)
        elif row.path not in listed:
            listed.add(row.path)
            kept.append(_unmasked(row))
    return kept


def _unmasked(row: Row) -> Row:
    """A mask's boxes go with it, unless a person is named as their origin."""
    drawn = bool(row.boxes) and all(box.origin == "person" for box in row.boxes or ())
    columns = ["opacity_mask", "mask_origin", *([] if drawn else ["boxes"])]
    return row.updated(**{column: None for column in columns if row.label(column)})
